nnhal_library(nnhal_driver SOURCES *.cc */*.cc LINKS nnhal_hal absl::strings)
set_source_files_properties(build_version.cc PROPERTIES
  COMPILE_DEFINITIONS NNHAL_VERSION="${PROJECT_VERSION}")
target_link_options(nnhal_driver INTERFACE LINKER:--build-id)
