# libnnhal_delegate.so, an external delegate for LiteRT over the SDK and its importer.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(nnhal_delegate SHARED ${sources})
nnhal_use_headers(nnhal_delegate common)
add_library(nnhal::delegate ALIAS nnhal_delegate)
target_link_libraries(nnhal_delegate PRIVATE nnhal_host_settings nnhal_client absl::hash)
target_link_options(nnhal_delegate PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map ${nnhal_no_undefined})
set_target_properties(nnhal_delegate PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
