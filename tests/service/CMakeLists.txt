# The daemon as a process is tested in tests/client/daemon and tests/end_to_end.
nnhal_test(service_test SOURCES *.cc LABELS unit threads
  LINKS nnhal_handlers nnhal_driver nnhal_cpu nnhal_test_backends nnhal_test_models nnhal_builder)
