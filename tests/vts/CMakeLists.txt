find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

# Describes a case, takes a device through it and judges the result. No GoogleTest.
nnhal_library(nnhal_vts_harness SOURCES harness/*.cc LINKS nnhal_hal)
target_link_libraries(nnhal_vts_harness PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_options(nnhal_vts_harness PRIVATE -O1)

# The built-in cases are only data, so optimizing them would gain nothing.
nnhal_library(nnhal_vts_cases SOURCES cases/*.cc LINKS nnhal_vts_harness)
target_compile_options(nnhal_vts_cases PRIVATE -O0)

# Mutants, and a row for each validation rule.
nnhal_library(nnhal_vts_validation SOURCES validation/*.cc LINKS nnhal_vts_harness)
target_compile_options(nnhal_vts_validation PRIVATE -O0)

# The SDK comes first, so that the program uses its copy of the HAL and links no second one.
file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.cc)
add_executable(nnhal-vts ${suite_sources})
target_link_libraries(nnhal-vts PRIVATE nnhal_client nnhal_vts_cases nnhal_vts_validation
                      nnhal_driver nnhal_reference CLI11::CLI11 GTest::gtest)
target_compile_options(nnhal-vts PRIVATE -O0)

if(NNHAL_UNIT_TESTS)
  nnhal_test(vts_test SOURCES self_test.cc
    LINKS nnhal_vts_cases nnhal_vts_validation nnhal_driver nnhal_reference ZLIB::ZLIB)

  foreach(tool faulty_daemon operations_page)
    add_executable(${tool} tools/${tool}.cc)
    target_link_libraries(${tool} PRIVATE nnhal_driver nnhal_reference)
    target_compile_options(${tool} PRIVATE -O0)
    set_target_properties(${tool} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  endforeach()
  target_link_libraries(faulty_daemon PRIVATE nnhal_service)
  target_link_libraries(operations_page PRIVATE nnhal_vts_cases nnhal_cpu)

  add_test(NAME operations_page COMMAND operations_page ${PROJECT_SOURCE_DIR}/docs/operations.md)
  set_tests_properties(operations_page PROPERTIES LABELS unit)
  add_dependencies(unit_tests operations_page)
endif()
