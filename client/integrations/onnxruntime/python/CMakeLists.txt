# The Python package onnxruntime-ep-nnhal. Its wheel holds the provider alone, and borrows the SDK
# from nnhal's. With NNHAL_PYTHON, links put it together in build/python.
if(builds_own_wheel)
  find_program(PATCHELF_PROGRAM patchelf REQUIRED NO_CACHE)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND [[${Python_EXECUTABLE}]] [[${PROJECT_SOURCE_DIR}/client/python/bundle.py]]
      --patchelf [[${PATCHELF_PROGRAM}]] --nm [[${CMAKE_NM}]] --strip [[${CMAKE_STRIP}]]
      --libraries [[$<TARGET_FILE:nnhal_onnxruntime>]] --borrow-from nnhal
      --package \"\${CMAKE_INSTALL_PREFIX}/onnxruntime_ep_nnhal\")"
    COMPONENT onnxruntime_python)
elseif(NNHAL_PYTHON)
  set(package ${PROJECT_BINARY_DIR}/python/onnxruntime_ep_nnhal)
  file(GLOB parts onnxruntime_ep_nnhal/*.py onnxruntime_ep_nnhal/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(part ${parts} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    cmake_path(GET part FILENAME name)
    file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
