find_program(FLATC_PROGRAM flatc REQUIRED)
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/tflite/schema_generated.h)
add_custom_command(OUTPUT ${generated}
  COMMAND ${FLATC_PROGRAM} --cpp --scoped-enums -o ${CMAKE_CURRENT_BINARY_DIR}/tflite
          ${CMAKE_CURRENT_SOURCE_DIR}/tflite/schema.fbs
  DEPENDS tflite/schema.fbs)

find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
nnhal_protoc(messages ${CMAKE_CURRENT_BINARY_DIR} onnx/onnx.proto)

nnhal_library(nnhal_import
  SOURCES common/*.cc tflite/*.cc tflite/operators/*.cc onnx/*.cc onnx/operators/*.cc onnx/operators/*/*.cc
  LINKS nnhal_builder absl::hash absl::strings protobuf::libprotobuf)
target_sources(nnhal_import PRIVATE ${generated} ${messages})
target_include_directories(nnhal_import SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(nnhal_import SYSTEM PUBLIC
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}> $<BUILD_INTERFACE:${FLATBUFFERS_INCLUDE_DIR}>)
# FlexBuffers would otherwise need libflatbuffers, only to read numbers out of strings.
set_source_files_properties(tflite/operators/named_options.cc PROPERTIES
  COMPILE_DEFINITIONS FLATBUFFERS_LOCALE_INDEPENDENT=0)
