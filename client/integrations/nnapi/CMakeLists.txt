# libneuralnetworks.so, the NNAPI C API over the SDK.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(neuralnetworks SHARED ${sources})
nnhal_use_headers(neuralnetworks common)
add_library(nnhal::neuralnetworks ALIAS neuralnetworks)
# Programs write either <NeuralNetworks.h> or, as with the NDK, <android/NeuralNetworks.h>.
target_include_directories(neuralnetworks PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include/android>)
target_link_libraries(neuralnetworks PRIVATE nnhal_client)
target_link_options(neuralnetworks PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map ${nnhal_no_undefined})
set_target_properties(neuralnetworks PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
