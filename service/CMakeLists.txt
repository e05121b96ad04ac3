find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)

# All that needs no gRPC is a library of its own, which tests can drive in process.
set(transport daemon.cc monitoring/metrics_server.cc rpc/connection_router.cc rpc/grpc_log.cc
              rpc/rpc_server.cc rpc/standard_services.cc)
file(GLOB workers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} workers/*.cc)
nnhal_library(nnhal_handlers SOURCES *.cc */*.cc EXCLUDE config/flags.cc main.cc ${transport} ${workers}
  LINKS nnhal_proto HEADER_SET wire)
target_link_libraries(nnhal_handlers PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog OpenSSL::SSL)
nnhal_library(nnhal_service SOURCES ${transport} LINKS nnhal_handlers nnhal_grpc HEADER_SET wire)
target_link_libraries(nnhal_service PRIVATE prometheus-cpp::pull)
foreach(name health reflection)
  nnhal_protoc(generated ${CMAKE_CURRENT_BINARY_DIR} ${name}.proto)
  list(GET generated 0 messages)
  target_sources(nnhal_service PRIVATE ${messages})
endforeach()
target_include_directories(nnhal_service SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

find_library(SECCOMP_LIBRARY seccomp REQUIRED)
nnhal_library(nnhal_workers SOURCES workers/*.cc workers/*/*.cc LINKS nnhal_handlers nnhal_driver)
target_link_libraries(nnhal_workers PRIVATE absl::hash ${SECCOMP_LIBRARY})

add_executable(nnhald config/flags.cc main.cc)
target_link_libraries(nnhald PRIVATE nnhal_service nnhal_driver nnhal_cpu nnhal_vulkan nnhal_reference CLI11::CLI11)
target_link_libraries(nnhald PRIVATE nnhal_plugin nnhal_workers)
target_compile_definitions(nnhald PRIVATE NNHAL_VERSION="${PROJECT_VERSION}")
target_compile_options(nnhald PRIVATE -O0)  # It only parses flags, and CLI11 is slow to optimize.
