# libonnxruntime_providers_nnhal.so, a plug-in execution provider for ONNX Runtime over the SDK and
# its importer. It needs ONNX Runtime's headers, and links nothing of it.
set(NNHAL_ONNXRUNTIME "" CACHE PATH "A folder with the include/ of ONNX Runtime 1.24 or later")
string(COMPARE EQUAL "${SKBUILD_PROJECT_NAME}" onnxruntime_ep_nnhal builds_own_wheel)
if(builds_own_wheel)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  if(NOT NNHAL_ONNXRUNTIME)
    set(NNHAL_ONNXRUNTIME ${PROJECT_BINARY_DIR}/onnxruntime)
    execute_process(COMMAND_ERROR_IS_FATAL ANY WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/.ci
      COMMAND ${Python_EXECUTABLE} conda_install.py --alone onnxruntime.txt ${NNHAL_ONNXRUNTIME})
  endif()
endif()
find_path(onnxruntime_headers onnxruntime_ep_c_api.h HINTS ${NNHAL_ONNXRUNTIME}/include
  PATH_SUFFIXES onnxruntime onnxruntime/core/session NO_CACHE)
set(api_version 0)
if(onnxruntime_headers)
  file(STRINGS ${onnxruntime_headers}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${line}")
endif()
if(api_version LESS 24)
  message(NOTICE "The provider for ONNX Runtime is left out, since the headers of its release 1.24 "
    "or later are missing. For it, set NNHAL_ONNXRUNTIME to a folder with their include/, or run "
    "./test.sh, which installs them.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(nnhal_onnxruntime SHARED ${sources})
nnhal_use_headers(nnhal_onnxruntime common)
add_library(nnhal::onnxruntime ALIAS nnhal_onnxruntime)
target_include_directories(nnhal_onnxruntime SYSTEM PRIVATE ${onnxruntime_headers})
target_link_libraries(nnhal_onnxruntime PRIVATE nnhal_host_settings nnhal_client absl::hash absl::strings)
set_source_files_properties(factory.cc PROPERTIES COMPILE_DEFINITIONS NNHAL_VERSION="${PROJECT_VERSION}")
# A program may unregister the library while a session still uses it, so it is never unloaded.
target_link_options(nnhal_onnxruntime PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map ${nnhal_no_undefined})
set_target_properties(nnhal_onnxruntime PROPERTIES
  OUTPUT_NAME onnxruntime_providers_nnhal
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_subdirectory(python)
