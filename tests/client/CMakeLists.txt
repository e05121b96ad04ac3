set(in_process nnhal_driver nnhal_reference)
nnhal_test(builder_test SOURCES model_builder_test.cc LINKS nnhal_builder ${in_process})
nnhal_test(tflite_test SOURCES tflite/*.cc LINKS nnhal_tflite ${in_process})
nnhal_test(cli_test SOURCES cli/*.cc LINKS nnhal_cli)
target_compile_definitions(tflite_test PRIVATE
  SAMPLE_MODEL="${PROJECT_SOURCE_DIR}/client/sample/digits.tflite")
