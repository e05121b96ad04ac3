find_package(ZLIB REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/metadata_generated.h)
add_custom_command(OUTPUT ${generated}
  COMMAND ${FLATC_PROGRAM} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/metadata.fbs
  DEPENDS metadata.fbs)

# Not a part of the SDK. A program links it before nnhal_client or nnhal_import, which it calls.
nnhal_library(nnhal_metadata SOURCES *.cc LINKS absl::statusor ZLIB::ZLIB)
target_sources(nnhal_metadata PRIVATE ${generated})
target_include_directories(nnhal_metadata SYSTEM PUBLIC ${PROJECT_BINARY_DIR} ${FLATBUFFERS_INCLUDE_DIR})
