find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(OpenSSL REQUIRED)
find_program(PROTOC_PROGRAM protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# A shared gRPC crashes a process that holds another one, such as TensorFlow's or grpcio's. So its
# own libraries are linked statically wherever archives exist, and libnnhal.so hides their symbols.
function(nnhal_find_grpc_library result name)
  if(name MATCHES "^(grpc|gpr|upb|address_sorting)")
    set(archive lib${name}.a)
  endif()
  find_library(GRPC_LIBRARY_${name} NAMES ${archive} ${name} NAMES_PER_DIR HINTS ${GRPC_LIBRARY_DIRS})
  if(GRPC_LIBRARY_${name})
    set(${result} ${GRPC_LIBRARY_${name}} PARENT_SCOPE)
  else()
    set(${result} ${name} PARENT_SCOPE)
  endif()
endfunction()

add_library(nnhal_grpc INTERFACE)
target_link_options(nnhal_grpc INTERFACE LINKER:--as-needed)
# Debian's archives are known only to pkg-config, which takes minutes over a recent Abseil.
if(Protobuf_VERSION VERSION_GREATER_EQUAL 4)
  find_package(gRPC CONFIG QUIET)
endif()
if(gRPC_FOUND)
  target_link_libraries(nnhal_grpc INTERFACE gRPC::grpc++)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(GRPC REQUIRED grpc++)
  target_include_directories(nnhal_grpc SYSTEM INTERFACE ${GRPC_INCLUDE_DIRS})
  foreach(name ${GRPC_LIBRARIES})
    nnhal_find_grpc_library(library ${name})
    target_link_libraries(nnhal_grpc INTERFACE ${library})
  endforeach()
endif()
target_link_libraries(nnhal_grpc INTERFACE protobuf::libprotobuf)

nnhal_header_set(wire LINKS protobuf::libprotobuf HEADERS
  <google/protobuf/message.h> <google/protobuf/generated_enum_reflection.h>
  <google/protobuf/io/coded_stream.h> <google/protobuf/unknown_field_set.h>)

# Generates C++ in `out`. `result` lists the sources: the messages, and for a file with a service, the
# stubs last.
function(nnhal_protoc result out proto)
  string(REGEX REPLACE "proto$" "" stem ${out}/${proto})
  set(sources ${stem}pb.cc)
  file(STRINGS ${proto} services REGEX "^service ")
  set(stubs)
  if(services)
    list(APPEND sources ${stem}grpc.pb.cc)
    set(stubs --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  list(TRANSFORM sources REPLACE "cc$" h OUTPUT_VARIABLE headers)
  file(MAKE_DIRECTORY ${out})
  add_custom_command(OUTPUT ${sources} ${headers}
    COMMAND ${PROTOC_PROGRAM} --cpp_out=${out} ${stubs} ${proto}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${proto})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -w)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
foreach(name burst cache handover model device_service status_service)
  nnhal_protoc(generated ${out} nnhal/v1/${name}.proto)
  list(POP_FRONT generated file)
  list(APPEND messages ${file})
  list(APPEND stubs ${generated})
endforeach()

# Two copies of the generated messages abort a process, so only nnhald and libnnhal.so link this.
nnhal_library(nnhal_proto SOURCES *.cc HEADER_SET wire
  LINKS nnhal_hal absl::strings protobuf::libprotobuf OpenSSL::Crypto)
target_sources(nnhal_proto PRIVATE ${messages})
target_include_directories(nnhal_proto SYSTEM PUBLIC ${out})

add_library(nnhal_stubs STATIC ${stubs})
target_link_libraries(nnhal_stubs PUBLIC nnhal_proto nnhal_grpc)
add_dependencies(nnhal_stubs nnhal_proto)

if(NNHAL_SANITIZE MATCHES undefined)
  # This check opens a pipe, and so blames a sound object when a test has used up the descriptors.
  target_compile_options(nnhal_proto PRIVATE -fno-sanitize=vptr)
endif()
