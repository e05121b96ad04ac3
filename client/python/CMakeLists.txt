# The Python package. pip builds it into a wheel. Given -DNNHAL_PYTHON=PROGRAM, an interpreter that
# has pybind11, it is put together in build/python, which then goes on PYTHONPATH.
set(NNHAL_PYTHON "" CACHE FILEPATH "The interpreter to build the Python package for, if any")
if(NNHAL_PYTHON)
  set(Python_EXECUTABLE ${NNHAL_PYTHON})
elseif(NOT "${SKBUILD_PROJECT_NAME}" STREQUAL "nnhal")
  return()
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include())"
  OUTPUT_VARIABLE pybind11_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

set(package ${PROJECT_BINARY_DIR}/python/nnhal)
Python_add_library(nnhal_python MODULE WITH_SOABI native.cc)
target_include_directories(nnhal_python SYSTEM PRIVATE ${pybind11_include})
target_link_libraries(nnhal_python PRIVATE nnhal_client)
target_compile_definitions(nnhal_python PRIVATE NNHAL_VERSION="${PROJECT_VERSION}")
target_link_options(nnhal_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(nnhal_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(nnhal_python nnhal nnhald nnhal_delegate)

if(SKBUILD)
  find_program(PATCHELF_PROGRAM patchelf REQUIRED NO_CACHE)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY
    COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/bundle.py]]
      --patchelf [[${PATCHELF_PROGRAM}]] --nm [[${CMAKE_NM}]] --strip [[${CMAKE_STRIP}]]
      --module [[$<TARGET_FILE:nnhal_python>]]
      --programs [[$<TARGET_FILE:nnhal>]] [[$<TARGET_FILE:nnhald>]]
      --libraries [[$<TARGET_FILE:nnhal_delegate>]]
      --package \"\${CMAKE_INSTALL_PREFIX}/nnhal\")"
    COMPONENT python)
else()
  # Links give it the layout of the wheel.
  file(GLOB parts CONFIGURE_DEPENDS nnhal/*.py nnhal/*.pyi nnhal/py.typed)
  file(MAKE_DIRECTORY ${package})
  foreach(part ${parts} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    cmake_path(GET part FILENAME name)
    file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
