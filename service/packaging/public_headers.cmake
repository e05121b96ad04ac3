# The headers of the C++ SDK that are installed.
set(nnhal_public_headers
  # Programs include these, so each keeps its path.
  client/client.h
  client/daemon_status.h
  client/explanation.h
  client/extensions.h
  client/model_builder.h
  client/model_file.h
  client/signatures.h
  hal/device.h
  hal/limits.h
  hal/model.h
  hal/model/elements.h
  hal/model/source_node.h
  hal/operations/built_in_types.h

  # Those above include these, which may move.
  client/argument_buffer.h
  client/array.h
  client/compiled_model.h
  client/draft_model.h
  client/execution.h
  client/instance.h
  client/loaded_model.h
  client/plan/cache_folder.h
  client/state.h
  client/transport/connection.h
  client/transport/daemon_link.h
  client/transport/staging_area.h
  hal/base/deadline.h
  hal/base/fence.h
  hal/base/fork.h
  hal/base/memory.h
  hal/base/quota.h
  hal/base/status.h
  hal/base/text.h
  hal/base/unique_fd.h
  hal/base/unique_id.h
  hal/device/description.h
  hal/device/device_info.h
  hal/device/driver_buffer.h
  hal/device/held_memory.h
  hal/device/options.h
  hal/model/activation.h
  hal/model/element_type.h
  hal/model/extension.h
  hal/model/operand_info.h
  hal/model/operand_type.h
  hal/model/operation_type.h
  hal/model/request.h
  hal/model/shape.h
  hal/operations/arguments.h
  hal/operations/built_in.h
  hal/operations/op.h
  hal/operations/spec.h
  hal/validation/model_interface.h
  hal/validation/validated_model.h
  hal/validation/validated_request.h
  proto/tcp.h
)

# Copies the public headers from `source` to `staging`, and fails if one of them includes a header
# that is not public. The copies include each other as nnhal/..., so that a program's own hal/ or
# client/ cannot get in their way.
function(nnhal_stage_headers source staging)
  set(quoted "#include \"([^\"]+)\"")
  file(REMOVE_RECURSE "${staging}")
  foreach(header ${nnhal_public_headers})
    file(READ "${source}/${header}" text)
    string(REGEX MATCHALL "${quoted}" includes "${text}")
    list(TRANSFORM includes REPLACE "${quoted}" "\\1")
    list(FILTER includes EXCLUDE REGEX "^absl/")
    foreach(included ${includes})
      list(FIND nnhal_public_headers ${included} position)
      if(position EQUAL -1)
        message(FATAL_ERROR "${header} includes ${included}, which is not a public header. "
          "Drop the include, or list it in ${CMAKE_CURRENT_FUNCTION_LIST_FILE}.")
      endif()
      string(REPLACE "#include \"${included}\"" "#include <nnhal/${included}>" text "${text}")
    endforeach()
    file(WRITE "${staging}/${header}" "${text}")
  endforeach()
endfunction()
