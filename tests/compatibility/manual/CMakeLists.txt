# A user's project, which knows only the installed nnhal.
cmake_minimum_required(VERSION 3.25)
project(manual LANGUAGES C CXX)

find_package(nnhal 0.1 REQUIRED)
foreach(name cached sdk)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE nnhal::client)
endforeach()
add_executable(nnapi nnapi.c)
target_link_libraries(nnapi PRIVATE nnhal::neuralnetworks)
