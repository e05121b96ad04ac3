find_package(benchmark REQUIRED)

add_executable(validation_benchmark validation_benchmark.cc)
target_link_libraries(validation_benchmark PRIVATE nnhal_driver nnhal_cpu benchmark::benchmark_main)
set_target_properties(validation_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
