nnhal_library(nnhal_test_backends SOURCES *_backend.cc LINKS nnhal_reference)
nnhal_test(driver_test SOURCES driver_test.cc in_place_test.cc memory_planner_test.cc saved_work_test.cc
  overlapping_scheduler_test.cc scheduler_test.cc slicer_test.cc analysis/*_test.cc runtime/*_test.cc weights/*_test.cc
  LINKS nnhal_test_backends nnhal_driver nnhal_builder LABELS unit threads)
nnhal_library(nnhal_graph_parser SOURCES passes/graph_parser.cc passes/compressed_graph.cc
  LINKS nnhal_driver HEADER_SET data)
nnhal_test(passes_test SOURCES passes/*_test.cc passes/fixture.cc
  LINKS nnhal_graph_parser nnhal_reference nnhal_builder)
# A program of its own, since it replaces operator new.
nnhal_test(allocation_test SOURCES allocation_test.cc LINKS nnhal_loop_terms nnhal_cpu)

nnhal_library(nnhal_loop_terms SOURCES loops/terms.cc loops/watched_device.cc
  LINKS nnhal_driver nnhal_reference nnhal_builder HEADER_SET data)
nnhal_test(loops_test SOURCES loops/*_test.cc loops/random_loop.cc
  LINKS nnhal_loop_terms nnhal_test_backends nnhal_vts_harness nnhal_cpu)

nnhal_library(nnhal_open_models SOURCES shapes/open_models.cc LINKS nnhal_builder HEADER_SET data)
nnhal_test(shapes_test SOURCES shapes/*_test.cc LINKS nnhal_open_models nnhal_driver nnhal_cpu
  LABELS unit threads)

nnhal_test(compressed_weights_test SOURCES compressed_weights_test.cc
  LINKS nnhal_loop_terms nnhal_vts_harness nnhal_cpu)
nnhal_test(abandoned_load_test SOURCES abandoned_load_test.cc
  LINKS nnhal_driver nnhal_cpu nnhal_reference nnhal_builder)
nnhal_test(nchw_model_test SOURCES nchw_model_test.cc LINKS nnhal_loop_terms nnhal_cpu)

nnhal_test_program(discrete_daemon SOURCES discrete_daemon.cc
  LINKS nnhal_test_backends nnhal_driver nnhal_service)
