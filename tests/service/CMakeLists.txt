# The daemon as a process is tested in tests/client/daemon and tests/end_to_end.
nnhal_test(service_test SOURCES *.cc LABELS unit threads
  LINKS nnhal_handlers nnhal_driver nnhal_cpu nnhal_test_backends nnhal_test_models nnhal_builder)

# It has a main of its own, since it is also its workers.
nnhal_test(workers_test SOURCES workers/*_test.cc workers/hosted.cc LABELS unit threads
  LINKS nnhal_workers nnhal_vts_cases nnhal_test_backends nnhal_test_models nnhal_builder)

add_library(nnhal_unruly MODULE workers/unruly_plugin.cc)
target_link_libraries(nnhal_unruly PRIVATE nnhal_plugin_abi)
set_target_properties(nnhal_unruly PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
