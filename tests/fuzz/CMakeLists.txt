set(generated ${CMAKE_CURRENT_BINARY_DIR}/inputs.pb.cc)
add_custom_command(OUTPUT ${generated} inputs.pb.h
  COMMAND ${PROTOC_PROGRAM} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} -I. -I${PROJECT_SOURCE_DIR}/proto
          inputs.proto
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS inputs.proto)

# The mutator needs ONNX's messages with reflection, and with raw data as a file has it.
set(lite ${PROJECT_SOURCE_DIR}/client/import/onnx/onnx.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lite})
file(READ ${lite} full)
string(REPLACE "package nnhal_onnx" "package nnhal.fuzz.file" full "${full}")
string(REPLACE LITE_RUNTIME CODE_SIZE full "${full}")
string(REPLACE "uint64 raw_data" "bytes raw_data" full "${full}")
file(CONFIGURE OUTPUT onnx_file.proto CONTENT "${full}")
add_custom_command(OUTPUT onnx_file.pb.cc onnx_file.pb.h
  COMMAND ${PROTOC_PROGRAM} --cpp_out=. onnx_file.proto
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/onnx_file.proto)
list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/onnx_file.pb.cc)
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)

# With the sources of the .npy and label readers: their library links the SDK, which has the messages too.
nnhal_library(nnhal_fuzz_targets SOURCES *.cc EXCLUDE fuzz_test.cc fuzzer.cc HEADER_SET data
  LINKS nnhal_metadata nnhal_handlers nnhal_driver nnhal_cpu nnhal_test_models nnhal_import nnhal_vts_cases)
set(cli ${PROJECT_SOURCE_DIR}/client/cli)
target_sources(nnhal_fuzz_targets PRIVATE ${generated} ${cli}/inputs/npy.cc ${cli}/labels/labels.cc
  ${cli}/labels/label_table.cc)
target_include_directories(nnhal_fuzz_targets SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(nnhal_fuzz_targets PRIVATE
  SAMPLE_MODEL="${PROJECT_SOURCE_DIR}/client/sample/digits.tflite")

nnhal_test(fuzz_test SOURCES fuzz_test.cc LINKS nnhal_fuzz_targets)

# Only Clang can link the entry points, but every build compiles them.
nnhal_library(nnhal_fuzzer_entries SOURCES fuzzer.cc HEADER_SET data LINKS nnhal_fuzz_targets)
if(NNHAL_SANITIZE MATCHES fuzzer-no-link)
  nnhal_test_program(fuzzer SOURCES fuzzer.cc LINKS nnhal_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
