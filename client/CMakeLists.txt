set(builder_sources draft_model.cc extensions.cc model_builder.cc sealed_pool.cc)
nnhal_library(nnhal_builder SOURCES ${builder_sources} LINKS nnhal_hal)
add_subdirectory(import)
add_subdirectory(import/tflite/metadata)
find_package(OpenSSL REQUIRED)
nnhal_library(nnhal_plan SOURCES plan/*.cc LINKS nnhal_hal absl::strings OpenSSL::Crypto)

# libnnhal.so, the SDK. It holds the only client-side copy of gRPC and of the generated messages.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  *.cc transport/*.cc transport/*/*.cc)
list(REMOVE_ITEM sources ${builder_sources})
add_library(nnhal_client SHARED ${sources})
nnhal_use_headers(nnhal_client wire)
add_library(nnhal::client ALIAS nnhal_client)
foreach(part nnhal_hal nnhal_builder nnhal_import nnhal_plan)
  target_sources(nnhal_client PRIVATE $<FILTER:$<TARGET_OBJECTS:${part}>,INCLUDE,\\.o$>)
endforeach()
target_include_directories(nnhal_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(nnhal_client PUBLIC cxx_std_20)
target_link_libraries(nnhal_client
  PUBLIC absl::status absl::statusor absl::inlined_vector Threads::Threads
  PRIVATE nnhal_stubs absl::hash absl::strings ${CMAKE_DL_LIBS})
# gRPC's threads may outlive a dlclose of the delegate, so the library is never unloaded.
target_link_options(nnhal_client PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libnnhal.map)
# Its inline functions must not give way to a program's copies, which may be unoptimized.
target_link_options(nnhal_client PRIVATE LINKER:-Bsymbolic-functions)
set_target_properties(nnhal_client PROPERTIES
  OUTPUT_NAME nnhal
  SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libnnhal.map)

add_subdirectory(cli)
add_subdirectory(integrations/nnapi)
nnhal_library(nnhal_host_settings SOURCES integrations/common/*.cc LINKS nnhal_client)
add_subdirectory(integrations/litert)
add_subdirectory(integrations/onnxruntime)
add_subdirectory(python)
