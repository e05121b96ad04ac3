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

if(NNHAL_UNIT_TESTS)
  nnhal_test(vts_test SOURCES self_test.cc
    LINKS nnhal_vts_cases nnhal_vts_validation nnhal_driver nnhal_reference ZLIB::ZLIB)
endif()
