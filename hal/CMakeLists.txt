nnhal_library(nnhal_hal
  SOURCES *.cc base/*.cc device/*.cc graph/*.cc model/*.cc operations/*.cc operations/*/*.cc validation/*.cc
  LINKS absl::status absl::statusor absl::inlined_vector absl::cord Threads::Threads)
