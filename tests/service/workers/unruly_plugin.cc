// The device `unruly` adds float32 tensors in place, and claims to be the fastest at that. It also
// misbehaves on request: if an operand starts with kOrderMark, an order and a number, it carries
// out that order. It does so while it compiles for a constant, and otherwise in the run, whose
// result then starts with the order's errno.
#include <fcntl.h>
#include <nnhal/plugin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr float kOrderMark = -12345;

// As in tests/end_to_end/daemon/test_workers.py. The file is the one that UNRULY_FILE names.
enum Order : uint8_t {
  kCrash,
  kExit,
  kSleep,
  kSpin,
  kTrace,
  kMount,
  kBpf,
  kUnshare,
  kSignalDaemon,
  kOpenDaemon,
  kReadFile,
  kWriteFile,
  kRemoveFile,
  kMoveFolder,
  kMakeTemporaryFile
};

// Returns below 0 for a failure. Were one of the calls allowed, its arguments would do no harm.
int64_t Obey(Order order, float number) {
  const std::chrono::duration<float> seconds(number);
  const auto end = std::chrono::steady_clock::now() + seconds;
  const auto variable = [](const char* name, const char* otherwise) -> std::string {
    return std::getenv(name) != nullptr ? std::getenv(name) : otherwise;
  };
  const std::string file = variable("UNRULY_FILE", "");
  const std::string folder = file.substr(0, file.rfind('/'));
  const auto opens = [](const std::string& path, int flags) {
    const int fd = open(path.c_str(), flags, 0600);
    return fd < 0 ? fd : close(fd);
  };
  switch (order) {
    case kCrash:
      std::abort();
    case kExit:
      std::_Exit(static_cast<int>(number));
    case kSleep:
      std::this_thread::sleep_for(seconds);
      return 0;
    case kSpin:
      while (std::chrono::steady_clock::now() < end) continue;
      return 0;
    case kTrace:
      return syscall(SYS_ptrace, -1, 0, 0, 0);
    case kMount:
      return syscall(SYS_mount, 0, 0, 0, 0, 0);
    case kBpf:
      return syscall(SYS_bpf, -1, 0, 0);
    case kUnshare:
      return syscall(SYS_unshare, 0);
    case kSignalDaemon:
      return kill(getppid(), 0);
    case kOpenDaemon:
      return opens("/proc/" + std::to_string(getppid()) + "/mem", O_RDONLY);
    case kReadFile:
      return opens(file, O_RDONLY);
    case kWriteFile:
      return opens(file, O_WRONLY);
    case kRemoveFile:
      return unlink(file.c_str());
    case kMoveFolder:
      return std::rename(folder.c_str(), (folder + ".moved").c_str());
    case kMakeTemporaryFile:
      return opens(variable("TMPDIR", "/tmp"), O_TMPFILE | O_RDWR);
  }
  return 0;
}

bool IsOrder(const float* values, int64_t count) { return count >= 3 && values[0] == kOrderMark; }

float CarryOut(const float* order) {
  return Obey(static_cast<Order>(order[1]), order[2]) < 0 ? static_cast<float>(errno) : 0;
}

struct Addition {
  std::array<int32_t, 3> operands = {};  // Both inputs, and the output.
  std::array<std::vector<float>, 2> constants;
  int64_t count = 0;
};
using Program = std::vector<Addition>;

NnhalStatus Open(NnhalHost* host, NnhalError* /*error*/) {
  const NnhalDeviceInfo info = {.struct_size = sizeof(NnhalDeviceInfo),
                                .type = NNHAL_DEVICE_ACCELERATOR,
                                .performance = {.exec_time = 0.1, .power_usage = 0.1},
                                .name = "unruly"};
  host->add_device(host, &info, host);
  return NNHAL_OK;
}

void Close(void* device) {
  auto* const host = static_cast<NnhalHost*>(device);
  host->log(host, NNHAL_LOG_INFO, "unruly is closed");
}

NnhalStatus Supports(void* /*device*/, const NnhalGraph* /*graph*/, const NnhalOperation* operation,
                     NnhalError* error) {
  const NnhalOperand& output = *operation->outputs[0];
  if (operation->type == NNHAL_OP_ADD && output.type == NNHAL_TYPE_TENSOR_FLOAT32 &&
      operation->inputs[0]->byte_size == output.byte_size &&
      operation->inputs[1]->byte_size == output.byte_size && NnhalIntInput(operation, 2) == 0) {
    return NNHAL_OK;
  }
  return NnhalFail(error, NNHAL_UNSUPPORTED, "it only adds float32 tensors of one size");
}

NnhalStatus Compile(void* /*device*/, const NnhalGraph* graph, NnhalCompiler* compiler,
                    void** result, NnhalError* /*error*/) {
  auto* const program = new Program(graph->operation_count);
  for (int32_t i = 0; i < graph->operation_count; ++i) {
    const NnhalOperation& operation = *graph->operations[i];
    Addition& addition = (*program)[i];
    addition.count = operation.outputs[0]->byte_size / int64_t{sizeof(float)};
    addition.operands = {operation.inputs[0]->index, operation.inputs[1]->index,
                         operation.outputs[0]->index};
    for (int side = 0; side < 2; ++side) {
      const auto* values = static_cast<const float*>(operation.inputs[side]->value);
      if (values == nullptr) continue;
      if (IsOrder(values, addition.count)) CarryOut(values);
      addition.constants[side].assign(values, values + addition.count);
    }
    const NnhalCommand command = {
        .struct_size = sizeof(NnhalCommand), .operation_count = 1, .name = "add"};
    compiler->add_command(compiler, &command);
  }
  *result = program;
  return NNHAL_OK;
}

void Destroy(void* /*device*/, void* program) { delete static_cast<Program*>(program); }

void Submit(void* /*device*/, const NnhalSubmission* submission) {
  const auto find = [&](int32_t operand) {
    const NnhalBinding place = NnhalLocate(submission, submission->plan->operands[operand]);
    return reinterpret_cast<float*>(static_cast<char*>(place.buffer) + place.offset);
  };
  const auto& program = *static_cast<const Program*>(submission->program);
  for (int32_t i = 0; i < submission->command_count; ++i) {
    const auto& [operands, constants, count] = program[submission->first_command + i];
    const float* a = constants[0].empty() ? find(operands[0]) : constants[0].data();
    const float* b = constants[1].empty() ? find(operands[1]) : constants[1].data();
    float* const sum = find(operands[2]);
    const bool is_order = IsOrder(a, count);
    const float outcome = is_order ? CarryOut(a) : 0;
    for (int64_t j = 0; j < count; ++j) sum[j] = a[j] + b[j];
    if (is_order) sum[0] = outcome;
  }
  submission->finish(submission, NNHAL_OK, nullptr);
}

constexpr NnhalPlugin kPlugin = {.struct_size = sizeof(NnhalPlugin),
                                 .abi_version = NNHAL_ABI_VERSION,
                                 .open = Open,
                                 .close = Close,
                                 .supports = Supports,
                                 .compile = Compile,
                                 .destroy_program = Destroy,
                                 .submit = Submit};

}  // namespace

const NnhalPlugin* NnhalPluginEntry(uint32_t /*daemon_abi_version*/) { return &kPlugin; }
