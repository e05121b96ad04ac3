# What `cmake --install` and `cpack` deliver. docs/install.md lists the components.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Programs and libraries find each other wherever the tree is put. They are built with that search
# path already, since the room that CMake would leave for it also searches the current folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(search_path $ORIGIN/../lib $ORIGIN/${bin_to_lib})
list(REMOVE_DUPLICATES search_path)
set(integrations neuralnetworks nnhal_delegate)
if(TARGET nnhal_onnxruntime)
  list(APPEND integrations nnhal_onnxruntime)
  set_target_properties(nnhal_onnxruntime PROPERTIES EXPORT_NAME onnxruntime)
endif()
set(libraries nnhal_client ${integrations})
set(programs nnhal nnhald)
set_target_properties(${libraries} ${programs} nnhal-vts PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(nnhal nnhal-vts PROPERTIES INSTALL_RPATH "${search_path}")
set_target_properties(${integrations} PROPERTIES INSTALL_RPATH $ORIGIN)

install(TARGETS ${programs} COMPONENT runtime)
install(TARGETS ${libraries} EXPORT nnhal LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/sample DESTINATION ${CMAKE_INSTALL_DATADIR}/nnhal
  COMPONENT runtime PATTERN *.py EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC COMPONENT runtime)

# For building against nnhal.
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/nnhal)
set_target_properties(nnhal_client PROPERTIES EXPORT_NAME client)
set_target_properties(nnhal_delegate PROPERTIES EXPORT_NAME delegate)
target_include_directories(nnhal_client INTERFACE
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}> $<INSTALL_INTERFACE:${headers}>)
target_include_directories(neuralnetworks INTERFACE
  $<INSTALL_INTERFACE:${headers}/nnapi> $<INSTALL_INTERFACE:${headers}/nnapi/android>)
install(CODE "
  include([[${CMAKE_CURRENT_SOURCE_DIR}/public_headers.cmake]])
  nnhal_stage_headers([[${PROJECT_SOURCE_DIR}]] [[${CMAKE_CURRENT_BINARY_DIR}/include]])"
  COMPONENT development)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include/ DESTINATION ${headers} COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/integrations/nnapi/include/ DESTINATION ${headers}/nnapi
  COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/nnhal DESTINATION ${CMAKE_INSTALL_DATADIR}/nnhal/proto
  COMPONENT development)
install(FILES ${PROJECT_SOURCE_DIR}/vendor/plugin/include/nnhal/plugin.h DESTINATION ${headers}
  COMPONENT development)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/vendor/example DESTINATION ${CMAKE_INSTALL_DATADIR}/nnhal
  COMPONENT development)
install(TARGETS nnhal-vts COMPONENT development)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/nnhal)
write_basic_package_version_file(nnhal-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT nnhal FILE nnhal-targets.cmake NAMESPACE nnhal:: DESTINATION ${package}
  COMPONENT development)
install(FILES nnhal-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/nnhal-config-version.cmake
  DESTINATION ${package} COMPONENT development)

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name nnhal neuralnetworks)
  configure_file(${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
    COMPONENT development)
endforeach()

# The system service writes to /etc, so it is installed only when it is named. Its unit needs the
# prefix, which is not final before then.
set(on_request COMPONENT service EXCLUDE_FROM_ALL)
install(CODE "
  cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${CMAKE_INSTALL_BINDIR}]] OUTPUT_VARIABLE bin)
  cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${CMAKE_INSTALL_DOCDIR}]] OUTPUT_VARIABLE doc)
  configure_file([[${CMAKE_CURRENT_SOURCE_DIR}/nnhald.service.in]]
                 [[${CMAKE_CURRENT_BINARY_DIR}/nnhald.service]] @ONLY)
  if(NOT EXISTS \"\$ENV{DESTDIR}/etc/nnhal/nnhald.conf\")
    file(INSTALL [[${CMAKE_CURRENT_SOURCE_DIR}/nnhald.conf]] DESTINATION /etc/nnhal)
  endif()" ${on_request})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nnhald.service DESTINATION lib/systemd/system ${on_request})
install(PROGRAMS nnhal-network-generator DESTINATION lib/systemd/system-generators ${on_request})
install(FILES sysusers.conf RENAME nnhal.conf DESTINATION lib/sysusers.d ${on_request})
install(FILES tmpfiles.conf RENAME nnhal.conf DESTINATION lib/tmpfiles.d ${on_request})

include(debian/packages.cmake)
