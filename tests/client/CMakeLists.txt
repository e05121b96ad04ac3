set(in_process nnhal_driver nnhal_reference)
nnhal_test(builder_test SOURCES draft_model_test.cc model_builder_test.cc
  LINKS nnhal_builder ${in_process})
nnhal_test(tflite_test SOURCES import/*.cc LINKS nnhal_import ${in_process})
nnhal_library(nnhal_test_devices SOURCES plan/test_device.cc LINKS nnhal_plan ${in_process})
nnhal_test(plan_test SOURCES plan/*_test.cc plan/fixture.cc plan/random_model.cc
  LINKS nnhal_test_devices nnhal_test_backends nnhal_builder nnhal_cpu)
nnhal_test_program(limited_daemon SOURCES plan/limited_daemon.cc
  LINKS nnhal_test_devices nnhal_service nnhal_cpu)
nnhal_test_program(planning_benchmark SOURCES ../bench/planning_benchmark.cc HEADER_SET common
  LINKS nnhal_test_devices nnhal_builder nnhal_cpu)
nnhal_test(cli_test SOURCES cli/*.cc LINKS nnhal_cli)
nnhal_test(model_file_test SOURCES model_file_test.cc LINKS nnhal_client)
foreach(test tflite_test model_file_test)
  target_compile_definitions(${test} PRIVATE
    SAMPLE_MODEL="${PROJECT_SOURCE_DIR}/client/sample/digits.tflite")
endforeach()

nnhal_library(nnhal_test_process SOURCES daemon/process.cc HEADER_SET test
  LINKS nnhal_vts_protocol GTest::gmock)
target_compile_definitions(nnhal_test_process PRIVATE NNHAL_BUILD_FOLDER="${PROJECT_BINARY_DIR}")
nnhal_test_program(busy_client SOURCES daemon/busy_client.cc LINKS nnhal_vts_protocol)
nnhal_test(sdk_test SOURCES daemon/*_test.cc LINKS nnhal_client nnhal_test_process LABELS daemon)
nnhal_test(nnapi_test SOURCES integrations/nnapi/*.cc LINKS neuralnetworks nnhal_client nnhal_test_process
  LABELS daemon)
add_dependencies(daemon_tests nnhald discrete_daemon limited_daemon busy_client)

add_executable(c_program integrations/nnapi/c_program.c)
target_link_libraries(c_program PRIVATE neuralnetworks)
set_target_properties(c_program PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
