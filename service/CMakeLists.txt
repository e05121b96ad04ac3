find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

nnhal_library(nnhal_service SOURCES *.cc EXCLUDE main.cc LINKS nnhal_proto)
target_link_libraries(nnhal_service PRIVATE spdlog::spdlog)

add_executable(nnhald main.cc)
target_link_libraries(nnhald PRIVATE nnhal_service nnhal_driver nnhal_cpu nnhal_reference CLI11::CLI11)
target_compile_definitions(nnhald PRIVATE NNHAL_VERSION="${PROJECT_VERSION}")
target_compile_options(nnhald PRIVATE -O0)  # It only parses flags, and CLI11 is slow to optimize.
