nnhal_test_program(soak_client SOURCES soak_client.cc LINKS nnhal_client nnhal_test_models)
nnhal_test_program(flaky_daemon SOURCES flaky_daemon.cc
  LINKS nnhal_test_backends nnhal_driver nnhal_service)
add_dependencies(soak_client nnhal_unruly)
