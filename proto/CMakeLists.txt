find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC REQUIRED grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# A shared gRPC crashes a process that holds another one, such as TensorFlow's or grpcio's. So its
# own libraries are linked statically wherever archives exist, and libnnhal.so hides their symbols.
function(nnhal_find_grpc_library result name)
  if(name MATCHES "^(grpc|gpr|upb|address_sorting)")
    set(archive lib${name}.a)
  endif()
  find_library(GRPC_LIBRARY_${name} NAMES ${archive} ${name} HINTS ${GRPC_LIBRARY_DIRS})
  if(GRPC_LIBRARY_${name})
    set(${result} ${GRPC_LIBRARY_${name}} PARENT_SCOPE)
  else()
    set(${result} ${name} PARENT_SCOPE)
  endif()
endfunction()

add_library(nnhal_grpc INTERFACE)
target_include_directories(nnhal_grpc SYSTEM INTERFACE ${GRPC_INCLUDE_DIRS})
target_link_options(nnhal_grpc INTERFACE LINKER:--as-needed)
foreach(name grpc++_reflection ${GRPC_LIBRARIES})
  nnhal_find_grpc_library(library ${name})
  target_link_libraries(nnhal_grpc INTERFACE ${library})
endforeach()
target_link_libraries(nnhal_grpc INTERFACE protobuf::libprotobuf)

nnhal_header_set(wire LINKS protobuf::libprotobuf HEADERS
  <google/protobuf/message.h> <google/protobuf/generated_enum_reflection.h>
  <google/protobuf/io/coded_stream.h> <google/protobuf/unknown_field_set.h>)

set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(protos burst cache device_service handover model)
list(TRANSFORM protos PREPEND nnhal/v1/)
list(TRANSFORM protos PREPEND ${out}/ OUTPUT_VARIABLE stems)
list(TRANSFORM protos APPEND .proto)
list(TRANSFORM stems APPEND .pb.cc OUTPUT_VARIABLE messages)
list(TRANSFORM stems APPEND .pb.h OUTPUT_VARIABLE headers)
set(stubs ${out}/nnhal/v1/device_service.grpc.pb)
file(MAKE_DIRECTORY ${out})
add_custom_command(
  OUTPUT ${messages} ${headers} ${stubs}.cc ${stubs}.h
  COMMAND protobuf::protoc --cpp_out=${out} --grpc_out=${out}
          --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos})
set_source_files_properties(${messages} ${stubs}.cc PROPERTIES COMPILE_OPTIONS -w)

# Two copies of the generated messages abort a process, so only nnhald and libnnhal.so link this.
nnhal_library(nnhal_proto SOURCES *.cc HEADER_SET wire
  LINKS nnhal_hal absl::strings protobuf::libprotobuf OpenSSL::Crypto)
target_sources(nnhal_proto PRIVATE ${messages})
target_include_directories(nnhal_proto SYSTEM PUBLIC ${out})

add_library(nnhal_stubs STATIC ${stubs}.cc)
target_link_libraries(nnhal_stubs PUBLIC nnhal_proto nnhal_grpc)
add_dependencies(nnhal_stubs nnhal_proto)
