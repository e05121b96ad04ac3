# cmake -DWORK=FOLDER -P public_headers_test.cmake
cmake_minimum_required(VERSION 3.25)
set(root ${CMAKE_CURRENT_LIST_DIR}/../..)
include(${root}/service/packaging/public_headers.cmake)

# An error ends the script, so the one that is expected happens in a second run of it.
if(DEFINED LEFT_OUT)
  list(REMOVE_ITEM nnhal_public_headers ${LEFT_OUT})
  nnhal_stage_headers(${root} ${WORK})
  return()
endif()

nnhal_stage_headers(${root} ${WORK})

# A release has told its users to include these. Never remove one.
foreach(header client/client.h client/daemon_status.h client/explanation.h client/extensions.h
               client/model_builder.h client/model_file.h hal/device.h hal/limits.h hal/model.h
               hal/model/elements.h hal/operations/built_in_types.h)
  if(NOT EXISTS ${WORK}/${header})
    message(SEND_ERROR "${header} is not installed.")
  endif()
endforeach()

execute_process(
  COMMAND ${CMAKE_COMMAND} -DWORK=${WORK} -DLEFT_OUT=hal/limits.h -P ${CMAKE_CURRENT_LIST_FILE}
  RESULT_VARIABLE failed ERROR_VARIABLE complaint)
if(NOT failed OR NOT complaint MATCHES "includes[ \n]+hal/limits.h,")
  message(SEND_ERROR "A list that lacks hal/limits.h was not refused by name: ${complaint}")
endif()
