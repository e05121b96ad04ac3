nnhal_library(nnhal_discrete SOURCES discrete_backend.cc LINKS nnhal_reference)
nnhal_test(driver_test SOURCES driver_test.cc graph_test.cc
  LINKS nnhal_discrete nnhal_driver nnhal_builder)
# A program of its own, since it replaces operator new.
nnhal_test(allocation_test SOURCES allocation_test.cc LINKS nnhal_driver nnhal_cpu nnhal_builder)

add_executable(discrete_daemon discrete_daemon.cc)
target_link_libraries(discrete_daemon PRIVATE nnhal_discrete nnhal_driver nnhal_service)
set_target_properties(discrete_daemon PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
