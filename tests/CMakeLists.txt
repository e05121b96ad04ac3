find_package(GTest REQUIRED)

# Tests are long lists of data. Optimizing them costs minutes and saves milliseconds.
nnhal_header_set(data OPTIONS -O0)
nnhal_header_set(test OPTIONS -O0 HEADERS <gmock/gmock.h> <gtest/gtest.h> LINKS GTest::gmock)

# A label's target builds all that its tests need. Those of "threads" are for ThreadSanitizer, and
# those of "daemon" start real processes.
add_custom_target(unit_tests)
add_custom_target(threads_tests)
add_custom_target(daemon_tests)

# nnhal_test_program(NAME SOURCES glob... [LINKS target...] [HEADER_SET name])
# A program in build/tests.
function(nnhal_test_program name)
  cmake_parse_arguments(ARG "" "HEADER_SET" "SOURCES;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  if(NOT ARG_HEADER_SET)
    set(ARG_HEADER_SET data)
  endif()
  nnhal_use_headers(${name} ${ARG_HEADER_SET})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# nnhal_test(NAME SOURCES glob... [LINKS target...] [LABELS label...])
# One GoogleTest program in build/tests, run by CTest. The default label is "unit".
function(nnhal_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS;LABELS" ${ARGN})
  nnhal_test_program(${name} SOURCES ${ARG_SOURCES} HEADER_SET test
    LINKS ${ARG_LINKS} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  if(NOT ARG_LABELS)
    set(ARG_LABELS unit)
  endif()
  set_tests_properties(${name} PROPERTIES LABELS "${ARG_LABELS}")
  foreach(label ${ARG_LABELS})
    add_dependencies(${label}_tests ${name})
  endforeach()
endfunction()

add_subdirectory(vts/harness)
if(NNHAL_CPU_ALONE)
  add_subdirectory(vendor/cpu)
  return()
endif()
add_subdirectory(vts)
if(NNHAL_UNIT_TESTS)
  foreach(folder worst_models hal vendor/reference vendor/cpu vendor/vulkan vendor/plugin driver proto service client bench fuzz soak)
    add_subdirectory(${folder})
  endforeach()
  add_test(NAME public_headers COMMAND ${CMAKE_COMMAND} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/staged
    -P ${CMAKE_CURRENT_SOURCE_DIR}/packaging/public_headers_test.cmake)

  # Tests build these against the installed tree. This is for the warnings, and for clang-tidy.
  add_library(user_programs OBJECT
    compatibility/manual/cached.cc compatibility/manual/sdk.cc packaging/consumer/classify.cc)
  nnhal_link_headers(${CMAKE_CURRENT_BINARY_DIR}/include)
  target_include_directories(user_programs PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/include)
  nnhal_use_headers(user_programs data)
endif()
