#include <math.h>
#include <nnhal/plugin.h>
#include <stdlib.h>

static NnhalStatus Open(NnhalHost* host, NnhalError* error) {
  const NnhalDeviceInfo info = {.struct_size = sizeof(info),
                                .type = NNHAL_DEVICE_ACCELERATOR,
                                .performance = {.exec_time = 0.5, .power_usage = 0.5},
                                .name = "adder",
                                .version = "1.0"};
  host->add_device(host, &info, NULL); /* The pointer is yours, and comes back as `device`. */
  return NNHAL_OK;
}

static NnhalStatus Supports(void* device, const NnhalGraph* graph, const NnhalOperation* operation,
                            NnhalError* error) {
  const NnhalOperand* output = operation->outputs[0];
  if (operation->type != NNHAL_OP_ADD || output->type != NNHAL_TYPE_TENSOR_FLOAT32) {
    return NnhalFail(error, NNHAL_UNSUPPORTED, "it only adds float32");
  }
  if (operation->inputs[0]->byte_size != output->byte_size ||
      operation->inputs[1]->byte_size != output->byte_size) {
    return NnhalFail(error, NNHAL_UNSUPPORTED, "it does not broadcast");
  }
  return NNHAL_OK;
}

typedef struct {
  int32_t operands[3]; /* Both inputs, and the output. */
  float* constants[2];
  int64_t count;
  int32_t activation;
} Step;

typedef struct {
  int32_t step_count;
  Step steps[];
} Program;

static void Destroy(void* device, void* handle) {
  Program* program = handle;
  for (int32_t i = 0; i < program->step_count; ++i) {
    free(program->steps[i].constants[0]);
    free(program->steps[i].constants[1]);
  }
  free(program);
}

static NnhalStatus Compile(void* device, const NnhalGraph* graph, NnhalCompiler* compiler,
                           void** result, NnhalError* error) {
  Program* program = calloc(1, sizeof(Program) + graph->operation_count * sizeof(Step));
  if (program == NULL) return NnhalFail(error, NNHAL_OUT_OF_MEMORY, "no room for the program");
  program->step_count = graph->operation_count;
  for (int32_t i = 0; i < graph->operation_count; ++i) {
    const NnhalOperation* operation = graph->operations[i];
    Step* step = &program->steps[i];
    for (int side = 0; side < 2; ++side) {
      const NnhalOperand* input = operation->inputs[side];
      step->operands[side] = input->index;
      if (input->value == NULL) continue;
      step->constants[side] = malloc(input->byte_size);
      if (step->constants[side] == NULL) {
        Destroy(device, program);
        return NnhalFail(error, NNHAL_OUT_OF_MEMORY, "no room for a constant");
      }
      memcpy(step->constants[side], input->value, input->byte_size);
    }
    step->operands[2] = operation->outputs[0]->index;
    step->count = operation->outputs[0]->byte_size / sizeof(float);
    step->activation = NnhalIntInput(operation, 2);
    const NnhalCommand add = {.struct_size = sizeof(add), .operation_count = 1, .name = "add"};
    compiler->add_command(compiler, &add);
  }
  *result = program;
  return NNHAL_OK;
}

static float* Find(const NnhalSubmission* submission, int32_t operand) {
  const NnhalBinding place = NnhalLocate(submission, submission->plan->operands[operand]);
  return (float*)((char*)place.buffer + place.offset);
}

static void Submit(void* device, const NnhalSubmission* submission) {
  static const float lowest[] = {-INFINITY, 0, -1, 0}, highest[] = {INFINITY, INFINITY, 1, 6};
  const Program* program = submission->program;
  for (int32_t i = 0; i < submission->command_count; ++i) {
    const Step* step = &program->steps[submission->first_command + i];
    const float* a = step->constants[0] ? step->constants[0] : Find(submission, step->operands[0]);
    const float* b = step->constants[1] ? step->constants[1] : Find(submission, step->operands[1]);
    float* output = Find(submission, step->operands[2]);
    const float low = lowest[step->activation], high = highest[step->activation];
    for (int64_t j = 0; j < step->count; ++j) {
      const float sum = a[j] + b[j];
      output[j] = sum < low ? low : sum > high ? high : sum;
    }
  }
  submission->finish(submission, NNHAL_OK, NULL);
}

const NnhalPlugin* NnhalPluginEntry(uint32_t daemon_abi_version) {
  static const NnhalPlugin plugin = {.struct_size = sizeof(plugin),
                                     .abi_version = NNHAL_ABI_VERSION,
                                     .open = Open,
                                     .supports = Supports,
                                     .compile = Compile,
                                     .destroy_program = Destroy,
                                     .submit = Submit};
  return &plugin;
}
