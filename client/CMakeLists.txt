nnhal_library(nnhal_builder SOURCES draft_model.cc model_builder.cc LINKS nnhal_hal)
add_subdirectory(tflite)

# libnnhal.so, the SDK. It holds the only client-side copy of gRPC and of the generated messages.
add_library(nnhal_client SHARED
  client.cc compiled_model.cc connection.cc discovery.cc files.cc model_file.cc
  private_daemon.cc remote_device.cc staging_area.cc)
add_library(nnhal::client ALIAS nnhal_client)
foreach(part nnhal_hal nnhal_builder nnhal_tflite)
  target_sources(nnhal_client PRIVATE $<TARGET_OBJECTS:${part}>)
endforeach()
target_include_directories(nnhal_client PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(nnhal_client PUBLIC cxx_std_20)
target_link_libraries(nnhal_client
  PUBLIC absl::status absl::statusor absl::inlined_vector Threads::Threads
  PRIVATE nnhal_proto absl::strings ${CMAKE_DL_LIBS})
target_link_options(nnhal_client PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libnnhal.map)
set_target_properties(nnhal_client PROPERTIES
  OUTPUT_NAME nnhal
  SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libnnhal.map)

add_subdirectory(cli)
add_subdirectory(nnapi)
