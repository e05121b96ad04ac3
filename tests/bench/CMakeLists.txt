find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)

nnhal_test_program(validation_benchmark SOURCES validation_benchmark.cc HEADER_SET common
  LINKS nnhal_driver nnhal_cpu benchmark::benchmark_main)

# For sharing.py.
nnhal_test_program(load_client SOURCES load_client.cc LINKS nnhal_client HEADER_SET common)
nnhal_test_program(empty_grpc_call SOURCES empty_grpc_call.cc LINKS nnhal_stubs HEADER_SET wire)

nnhal_test_program(loop_benchmark SOURCES loop_benchmark.cc HEADER_SET common
  LINKS nnhal_loop_terms nnhal_cpu)

nnhal_test_program(shape_benchmark SOURCES shape_benchmark.cc HEADER_SET data
  LINKS nnhal_open_models nnhal_driver nnhal_cpu)

nnhal_test_program(checkpoint_benchmark SOURCES checkpoint_benchmark.cc
  LINKS nnhal_worst_models nnhal_builder nnhal_driver nnhal_cpu CLI11::CLI11)
nnhal_test_program(neighbor_benchmark SOURCES neighbor_benchmark.cc
  LINKS nnhal_worst_models nnhal_client CLI11::CLI11)
target_compile_definitions(neighbor_benchmark PRIVATE NNHALD="$<TARGET_FILE:nnhald>")
