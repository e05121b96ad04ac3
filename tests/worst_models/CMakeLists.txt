# Its users link the builder, or the SDK that holds it.
nnhal_library(nnhal_worst_models SOURCES *.cc EXCLUDE worst_models_test.cc LINKS absl::statusor
  HEADER_SET data)

# A program of its own, since it replaces operator new.
nnhal_test(worst_models_test SOURCES worst_models_test.cc
  LINKS nnhal_worst_models nnhal_builder nnhal_driver nnhal_cpu)
