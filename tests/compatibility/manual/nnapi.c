/* nnapi DEVICE doubles two numbers on the device of that name, and prints "2 4". */
#include <android/NeuralNetworks.h>
#include <stdio.h>
#include <string.h>

static const ANeuralNetworksDevice* Find(const char* wanted) {
  ANeuralNetworksDevice* device = NULL;
  const char* name = NULL;
  for (uint32_t i = 0; ANeuralNetworks_getDevice(i, &device) == ANEURALNETWORKS_NO_ERROR; ++i) {
    if (!ANeuralNetworksDevice_getName(device, &name) && strcmp(name, wanted) == 0) return device;
  }
  return NULL;
}

int main(int argc, char** argv) {
  const ANeuralNetworksDevice* device = argc == 2 ? Find(argv[1]) : NULL;
  const uint32_t shape[] = {2};
  const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, shape, 0, 0};
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
  const int32_t activation = ANEURALNETWORKS_FUSED_NONE;
  const uint32_t inputs[] = {0, 0, 1};
  const uint32_t output = 2;
  const float x[] = {1, 2};
  float y[] = {0, 0};
  ANeuralNetworksModel* model = NULL;
  ANeuralNetworksCompilation* compilation = NULL;
  ANeuralNetworksExecution* execution = NULL;
  const int failed =
      device == NULL || ANeuralNetworksModel_create(&model) ||
      ANeuralNetworksModel_addOperand(model, &tensor) ||
      ANeuralNetworksModel_addOperand(model, &scalar) ||
      ANeuralNetworksModel_addOperand(model, &tensor) ||
      ANeuralNetworksModel_setOperandValue(model, 1, &activation, sizeof(activation)) ||
      ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, &output) ||
      ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, &output) ||
      ANeuralNetworksModel_finish(model) ||
      ANeuralNetworksCompilation_createForDevices(model, &device, 1, &compilation) ||
      ANeuralNetworksCompilation_finish(compilation) ||
      ANeuralNetworksExecution_create(compilation, &execution) ||
      ANeuralNetworksExecution_setInput(execution, 0, NULL, x, sizeof(x)) ||
      ANeuralNetworksExecution_setOutput(execution, 0, NULL, y, sizeof(y)) ||
      ANeuralNetworksExecution_compute(execution);
  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  printf("%g %g\n", y[0], y[1]);
  return failed;
}
