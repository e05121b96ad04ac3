find_package(GTest REQUIRED)

add_custom_target(unit_tests)

# nnhal_test(NAME SOURCES glob... [LINKS target...])
# One GoogleTest program in build/tests, run by CTest under the label "unit".
function(nnhal_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS} GTest::gmock GTest::gtest_main)
  # Tests are long lists of data. Optimizing them costs minutes and saves milliseconds.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS unit)
  add_dependencies(unit_tests ${name})
endfunction()

add_subdirectory(vts)
if(NNHAL_UNIT_TESTS)
  foreach(folder hal vendor/reference vendor/cpu driver proto service client bench)
    add_subdirectory(${folder})
  endforeach()
endif()
