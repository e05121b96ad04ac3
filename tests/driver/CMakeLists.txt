nnhal_library(nnhal_test_backends SOURCES *_backend.cc LINKS nnhal_reference)
nnhal_test(driver_test SOURCES driver_test.cc graph_test.cc saved_work_test.cc scheduler_test.cc
  LINKS nnhal_test_backends nnhal_driver nnhal_builder LABELS unit threads)
# A program of its own, since it replaces operator new.
nnhal_test(allocation_test SOURCES allocation_test.cc LINKS nnhal_driver nnhal_cpu nnhal_builder)

nnhal_test_program(discrete_daemon SOURCES discrete_daemon.cc
  LINKS nnhal_test_backends nnhal_driver nnhal_service)
