nnhal_library(nnhal_hal
  SOURCES *.cc operations/*.cc validation/*.cc
  LINKS absl::status absl::statusor absl::inlined_vector absl::cord Threads::Threads)
