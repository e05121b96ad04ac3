find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PICTURES REQUIRED IMPORTED_TARGET libexif libjpeg libwebpdemux spng zimg)
find_library(STB_LIBRARY stb REQUIRED)
find_library(YUV_LIBRARY yuv REQUIRED)
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)

nnhal_library(nnhal_cli SOURCES *.cc */*.cc EXCLUDE main.cc
  LINKS nnhal_metadata nnhal_client absl::strings nlohmann_json::nlohmann_json PkgConfig::PICTURES
        ${STB_LIBRARY} ${YUV_LIBRARY})
target_include_directories(nnhal_cli SYSTEM PRIVATE ${STB_INCLUDE_DIR})

add_executable(nnhal main.cc)
target_link_libraries(nnhal PRIVATE nnhal_cli CLI11::CLI11)
target_compile_definitions(nnhal PRIVATE NNHAL_VERSION="${PROJECT_VERSION}")
# These parse flags and print JSON. Optimizing their templates would double their build time.
set_source_files_properties(main.cc commands.cc status_report.cc bench/trace.cc workload.cc
  PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
