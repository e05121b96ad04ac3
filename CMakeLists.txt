cmake_minimum_required(VERSION 3.25)
project(nnhal VERSION 0.1.0 LANGUAGES C CXX)

option(NNHAL_UNIT_TESTS "Build the unit tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(NNHAL_WERROR "Treat compiler warnings as errors" OFF)
option(NNHAL_CPU_ALONE "Build only the cpu backend and its tests, as for another architecture" OFF)
set(NNHAL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "-O2 -DNDEBUG ")  # A parent that chose nothing still wants speed.
endif()
# Hot loops are vectorized by hand, so -O3 would only lengthen the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, checkouts in different folders share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()

# -fPIC for programs too, so that they can share precompiled headers with the libraries.
add_compile_options(-fPIC -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
                    $<$<BOOL:${NNHAL_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these falsely inside absl::InlinedVector and std::string.
  add_compile_options(-Wno-maybe-uninitialized -Wno-restrict)
endif()
if(NNHAL_SANITIZE)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only")
  else()
    set(CMAKE_CXX_FLAGS_RELEASE "-O0")  # Optimizing would take longer than the tests save.
  endif()
  add_compile_options(-fsanitize=${NNHAL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NNHAL_SANITIZE})
else()
  # Clang leaves a sanitizer's runtime to the program, so a library cannot have this then.
  set(nnhal_no_undefined LINKER:--no-undefined)
endif()

find_package(Threads REQUIRED)
find_package(absl REQUIRED)

# Parsing the libraries' headers is half the time of a build, so they are precompiled.
#
# nnhal_header_set(NAME HEADERS header... [OPTIONS flag...] [LINKS target...])
function(nnhal_header_set name)
  cmake_parse_arguments(ARG "" "" "HEADERS;OPTIONS;LINKS" ${ARGN})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
  add_library(nnhal_${name}_headers OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/empty.cc)
  target_compile_options(nnhal_${name}_headers PUBLIC ${ARG_OPTIONS})
  target_link_libraries(nnhal_${name}_headers PRIVATE absl::statusor ${ARG_LINKS})
  target_precompile_headers(nnhal_${name}_headers PRIVATE
    <algorithm> <any> <chrono> <condition_variable> <filesystem> <functional> <map> <memory> <mutex>
    <optional> <set> <span> <sstream> <stop_token> <thread> <unordered_map> <variant> <vector>
    <absl/container/inlined_vector.h> <absl/status/statusor.h> ${ARG_HEADERS})
endfunction()

# A target must have the flags that its set was compiled with.
function(nnhal_use_headers target name)
  target_precompile_headers(${target} REUSE_FROM nnhal_${name}_headers)
  target_compile_options(${target} PRIVATE
    $<TARGET_PROPERTY:nnhal_${name}_headers,INTERFACE_COMPILE_OPTIONS>)
endfunction()

nnhal_header_set(common)

# nnhal_library(NAME SOURCES glob... [EXCLUDE file...] [LINKS target...] [HEADER_SET name])
# A static library of the files that match. Globs keep a new operation or kernel to one new file.
function(nnhal_library name)
  cmake_parse_arguments(ARG "" "HEADER_SET" "SOURCES;EXCLUDE;LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARG_SOURCES})
  list(REMOVE_ITEM sources "" ${ARG_EXCLUDE})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
  if(NOT ARG_HEADER_SET)
    set(ARG_HEADER_SET common)
  endif()
  nnhal_use_headers(${name} ${ARG_HEADER_SET})
endfunction()

# Makes the source's headers <nnhal/...> for whatever has `folder` on its include path.
function(nnhal_link_headers folder)
  file(MAKE_DIRECTORY ${folder}/nnhal)
  foreach(layer client hal proto)
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${layer} ${folder}/nnhal/${layer} SYMBOLIC)
  endforeach()
endfunction()

if(NNHAL_CPU_ALONE)
  enable_testing()
  foreach(layer hal vendor/reference vendor/cpu tests)
    add_subdirectory(${layer})
  endforeach()
  return()
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)  # Only what the parent links is built.
endif()
foreach(layer hal vendor/reference vendor/cpu vendor/vulkan vendor/plugin driver proto service client)
  add_subdirectory(${layer})
endforeach()

# A wheel or a parent project needs neither GoogleTest nor the conformance suite.
if((PROJECT_IS_TOP_LEVEL AND NOT SKBUILD) OR NNHAL_UNIT_TESTS)
  enable_testing()
  add_subdirectory(vendor/example)
  add_subdirectory(tests)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  # The library starts a private daemon, and its headers are <nnhal/...> as when they are installed.
  add_dependencies(nnhal_client nnhald)
  nnhal_link_headers(${PROJECT_BINARY_DIR}/include)
  target_include_directories(nnhal_client INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
elseif(NOT SKBUILD)
  add_subdirectory(service/packaging)
  add_custom_target(programs DEPENDS nnhald nnhal nnhal-vts nnhal_client neuralnetworks nnhal_delegate
                                     nnhal_example)
  if(TARGET nnhal_onnxruntime)
    add_dependencies(programs nnhal_onnxruntime)
  endif()
endif()
