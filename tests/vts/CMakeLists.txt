find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)

nnhal_library(nnhal_vts_cases SOURCES cases/*.cc cases/*/*.cc LINKS nnhal_vts_harness
  HEADER_SET data)

# Mutants, and a row for each validation rule.
nnhal_library(nnhal_vts_validation SOURCES validation/*.cc LINKS nnhal_vts_harness HEADER_SET data)

# Its users link the builder, or the SDK that holds it.
nnhal_library(nnhal_test_models SOURCES protocol/models.cc LINKS absl::statusor HEADER_SET data)
nnhal_library(nnhal_vts_protocol SOURCES protocol/*.cc EXCLUDE protocol/models.cc
  LINKS nnhal_test_models nnhal_client nnhal_vts_harness HEADER_SET data)

# The SDK comes first, so that the program uses its copy of the HAL and links no second one.
file(GLOB suite_sources CONFIGURE_DEPENDS suite/*.cc)
add_executable(nnhal-vts ${suite_sources})
target_link_libraries(nnhal-vts PRIVATE nnhal_client nnhal_vts_protocol nnhal_vts_cases nnhal_vts_validation
                      nnhal_driver nnhal_reference CLI11::CLI11 GTest::gtest)
nnhal_use_headers(nnhal-vts test)

if(NNHAL_UNIT_TESTS)
  nnhal_test(vts_test SOURCES self_test.cc
    LINKS nnhal_vts_cases nnhal_vts_validation nnhal_driver nnhal_reference ZLIB::ZLIB)

  set(in_process nnhal_driver nnhal_reference)
  nnhal_test_program(faulty_daemon SOURCES tools/faulty_daemon.cc LINKS ${in_process} nnhal_service)
  nnhal_test_program(operations_page SOURCES tools/operations_page.cc
    LINKS ${in_process} nnhal_vts_cases nnhal_cpu)

  add_test(NAME operations_page COMMAND operations_page ${PROJECT_SOURCE_DIR}/docs/operations.md)
  set_tests_properties(operations_page PROPERTIES LABELS unit)
  add_dependencies(unit_tests operations_page)
endif()
