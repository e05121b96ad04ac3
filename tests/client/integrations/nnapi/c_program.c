/* An NNAPI program in plain C, as it would be written for Android. It doubles two numbers. */
#include <android/NeuralNetworks.h>

int main(void) {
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
      ANeuralNetworksModel_create(&model) || ANeuralNetworksModel_addOperand(model, &tensor) ||
      ANeuralNetworksModel_addOperand(model, &scalar) ||
      ANeuralNetworksModel_addOperand(model, &tensor) ||
      ANeuralNetworksModel_setOperandValue(model, 1, &activation, sizeof(activation)) ||
      ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, &output) ||
      ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, &output) ||
      ANeuralNetworksModel_finish(model) ||
      ANeuralNetworksCompilation_create(model, &compilation) ||
      ANeuralNetworksCompilation_finish(compilation) ||
      ANeuralNetworksExecution_create(compilation, &execution) ||
      ANeuralNetworksExecution_setInput(execution, 0, NULL, x, sizeof(x)) ||
      ANeuralNetworksExecution_setOutput(execution, 0, NULL, y, sizeof(y)) ||
      ANeuralNetworksExecution_compute(execution);
  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return failed || y[0] != 2 || y[1] != 4;
}
