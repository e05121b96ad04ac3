// What a vendor implements. A backend turns a Graph into a command buffer, and runs command buffers
// on a queue. It knows nothing of clients, priorities or the wire.
//
//   Backend::Compile      groups nodes into commands, and says what memory each needs
//   (the driver)          gives every tensor an address
//   Compilation::Record   packs weights, and fixes those addresses into a CommandBuffer
//   Backend::Submit       runs part of a command buffer on bound memory, and signals a fence
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/fence.h"
#include "hal/base/memory.h"
#include "hal/base/status.h"
#include "hal/device/device_info.h"
#include "hal/graph/buffer.h"
#include "hal/graph/graph.h"

namespace nnhal {

class WeightCache;  // In hal/graph/weight_cache.h.

// The rewrites that a backend wants from the driver. One that makes a new node is carried out only
// where Backend::Supports takes that node.
struct Optimizations {
  bool fold_constants = false;
  bool fuse_activations = false;  // A CLAMP becomes its producer's activation.

  // Drops what changes nothing, joins chains of reshapes or transposes, moves a function ahead of
  // the reshape before it, and moves a scale into the SOFTMAX after it.
  bool simplify = false;

  // Images become NHWC, and the transposes between layers cancel.
  bool channels_last = false;

  // A float operation between CONVERTs from and to 8 bits becomes the quantized operation.
  bool fuse_quantization = false;

  // Products of one input with constant weights, such as Q, K and V, become one and its slices.
  bool join_products = false;

  // A node that computes on float16 does so in float32, between CASTs.
  bool float16_as_float32 = false;

  // A PAD with zeros becomes part of the window after it.
  bool pad_in_convolutions = false;
  bool pad_in_pools = false;

  // The compound operations to recognize, however a model spells them out. They are GELU, SILU,
  // MULTIPLY_ADD, TABLE, LAYER_NORM, RMS_NORM, ATTENTION and ROTARY. Whatever is listed here, one
  // that a model has and the backend does not support is decomposed. With COMPRESSED_MATMUL and
  // COMPRESSED_GATHER, weights that those can read are not folded into floats.
  std::vector<Op> compounds;

  bool remove_dead_nodes = false;
  bool reuse_arena = false;  // Tensors that are not alive together may share memory.

  // All that docs/loops.md describes. A backend that asks for it must honour Submission::repeat.
  bool compile_loops = false;

  // For hardware with no unsigned arithmetic: it is shown each uint8 tensor as the int8 one with
  // the same real values. The driver converts a graph's inputs and outputs, which may then lie in
  // the arena. Such a backend does not get compiled loops.
  bool uint8_as_int8 = false;
};

struct BackendInfo {
  std::string name;
  DeviceType type = DeviceType::kOther;
  Capabilities capabilities;
  Optimizations optimizations;

  // How much Node::work to put in one submission. Deadlines are noticed, and other clients served,
  // between submissions, and at the checkpoints that Submit passes on the calling thread.
  double work_per_slice = 5e7;

  // If above 0, the driver cuts slices to this length by what it has measured, and work_per_slice
  // is only its first guess. A run that has the device to itself gets longer ones.
  std::chrono::nanoseconds time_per_slice{0};

  // How many runs may have submissions in flight together, each on a queue of its own.
  int queues = 1;

  int host_threads = 1;  // How many of the host's CPUs a submission keeps busy.

  // In all that the backend is shown, the prefix of an extension code is 1 + its index here.
  std::vector<Extension> extensions;

  // Joins the device's version, to which the compilation cache is tied. For whatever can change
  // while the daemon's own build does not, such as a plug-in or the system's driver.
  std::string version;

  bool wants_sent_form = false;  // Whether to fill in Node::sent and Tensor::sent.

  // Whether it reads a constant of more than kMaxParameterBytes only while WeightCache::Get has it
  // pack that constant. In a worker, no other large constant then has to cross.
  bool reads_constants_only_to_pack = false;

  // Whether each compilation makes a copy of its constants that no WeightCache knows of. The driver
  // then charges for one.
  bool copies_constants = false;

  bool saves_work = false;  // Whether Compilation::Save returns anything.

  // The most of the host's memory that it holds for no model, such as for staging or tuning.
  int64_t overhead_bytes = 0;
};

struct ExtensionResolution {
  std::vector<Dimensions> output_shapes;
  double work = 0;
};

// States that `view` holds the same bytes as `base` does from `offset` on. The driver places them
// together if it can. If the addresses turn out to differ, the command must copy.
struct Alias {
  TensorId view = kNoTensor;
  TensorId base = kNoTensor;
  int64_t offset = 0;
};

// One unit of work, which only its own checkpoints can interrupt. A tensor that no command reads or
// writes, such as one between fused nodes, gets no memory. Constants never do: they are the
// backend's to keep.
struct CommandInfo {
  std::string name;            // For profiles and explanations.
  std::vector<int32_t> nodes;  // The nodes that it carries out.
  std::vector<TensorId> reads;
  std::vector<TensorId> writes;
  std::vector<Alias> aliases;
  int64_t scratch_bytes = 0;  // Arena space for its own use, with undefined contents.

  // If set, its only write is this tensor with a part replaced. A run may then bind the two to the
  // same memory, in which case the command writes that part alone, after all earlier reads.
  TensorId updates = kNoTensor;

  // For a backend that states a time_per_slice. A command too long for one slice is divided into
  // this many pieces of about equal length, and the driver may submit a few at a time.
  int32_t pieces = 1;

  // If above 0, the driver goes by this and not by the work of its nodes, until it has timed it.
  double work = 0;
};

// The driver's answer to a list of commands. What a command writes never overlaps what it reads,
// except as an Alias asked, or as CommandInfo::updates allows.
struct MemoryPlan {
  std::vector<Address> tensors;  // By TensorId.
  std::vector<Address> scratch;  // By command.
  int64_t arena_bytes = 0;
};

// Recorded commands. Immutable, so any number of runs may share one.
class CommandBuffer {
 public:
  virtual ~CommandBuffer() = default;
};

// A graph between the two steps of compiling. Used by one thread.
class Compilation {
 public:
  virtual ~Compilation() = default;

  // In execution order.
  virtual std::span<const CommandInfo> commands() const = 0;

  // For a backend whose compiling is slow. Save, after Record, returns what the compilation cache
  // should keep. When this build of the driver next compiles the same graph, Restore gets those
  // very bytes before commands() is called.
  virtual std::vector<std::byte> Save() const { return {}; }
  virtual void Restore(std::span<const std::byte> /*saved*/) {}

  // Called once. The result must not refer to the graph, and holds constants only as `weights`
  // gives them.
  virtual absl::StatusOr<std::unique_ptr<CommandBuffer>> Record(const MemoryPlan& plan,
                                                                WeightCache& weights) = 0;
};

// Moves a slot from each pass of a repeat to the next, to walk over the rows of a tensor or to swap
// the halves of a double buffer. It stays within its buffer, and aligned to its elements.
struct Stride {
  int32_t slot = kNoSlot;
  int64_t bytes = 0;
  bool alternates = false;

  // What to add to the offset of the slot's binding. Passes count from 0 in each submission.
  int64_t OffsetAt(int64_t pass) const { return bytes * (alternates ? pass % 2 : pass); }
};

// Runs commands several times, with no condition. Each pass sees all that the one before wrote.
// The commands are recorded as any others: a GPU needs only the pass's number, as a push constant
// or a counter in its memory, and a stride beside each slot's address.
struct Repeat {
  int64_t passes = 1;
  std::span<const Stride> strides;  // At most one for each slot.
};

// What is left to do for a submission that is in its queue.
class Completion {
 public:
  // Waits for the device, and signals the submission's fence. Called exactly once.
  virtual void Finish() = 0;

 protected:
  ~Completion() = default;
};

// The pieces of one command from `first` up to `end`. A run submits all of them, in order.
struct Pieces {
  int32_t first = 0;
  int32_t end = 0;

  bool empty() const { return first == end; }
  bool operator==(const Pieces&) const = default;
};

// Consecutive commands of one command buffer. All that it points to outlives its fence's signal.
struct Submission {
  const CommandBuffer* commands = nullptr;
  int32_t first_command = 0;
  int32_t command_count = 0;
  std::span<const Binding> bindings;  // By slot.
  std::span<const Hint> hints;        // Of the run, for this backend's extensions.
  Repeat repeat;                      // One pass, unless the backend asked for compiled loops.

  // If given, a device with a clock of its own puts here how long the commands ran, before it
  // signals. Where it is left alone, the driver times the submission from outside.
  std::chrono::nanoseconds* time_on_device = nullptr;

  int32_t queue = 0;  // Below BackendInfo::queues.

  // If given, Submit may put a Completion here and leave the waiting to its caller. A backend then
  // needs no thread to signal fences, and the caller can queue more work before it waits.
  Completion** completion = nullptr;

  // If not empty, there is one command and one pass, and only this much of it is to run.
  Pieces pieces;
};

// Safe to call from many threads at once. It outlives every buffer and command buffer it made.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendInfo& info() const = 0;

  // Ok is a promise that a graph with this node compiles. An error says why not.
  virtual absl::Status Supports(const Graph& graph, const Node& node) const = 0;

  // The same promise for an operation whose shapes or parameters are known only at run time: it
  // must hold for all that they may turn out to be. The node has no parameters, and its tensors'
  // dimensions are as declared, with a rank wherever the operation allows only one.
  virtual absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const = 0;

  // Checks an operation of one of this backend's extensions, which no one else can, and gives the
  // shapes of its outputs. An omitted input is null, and `outputs` are as declared. The inputs have
  // their sent form.
  virtual absl::StatusOr<ExtensionResolution> ResolveExtension(
      OperationType /*type*/, std::span<const Tensor* const> /*inputs*/,
      std::span<const OperandInfo> /*outputs*/) const {
    return Unsupported("the extension has no such operation");
  }

  // For a graph whose sizes are open. Where a node's constants are packed alike for all sizes, this
  // may pack them now, and return that node's index. That is a promise to compile the node with the
  // same recipes whatever the sizes, and not to read its large constants again. The driver then
  // need not keep their bytes.
  virtual absl::StatusOr<std::vector<int32_t>> PackAhead(const Graph& /*graph*/,
                                                         WeightCache& /*weights*/) {
    return std::vector<int32_t>();
  }

  // `graph` outlives the result.
  virtual absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) = 0;

  // Memory that holds nothing of any earlier user. `size` is above 0.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t size) = 0;

  // The same, for an argument that the host writes before a run or reads after it. A device with
  // memory of its own can pair it with staging memory, and copy within the submissions that bind
  // it. One run uses it at a time.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> AllocateStaged(int64_t size) {
    return Allocate(size);
  }

  // Lets commands use a client's pool in place. `pool` outlives the result. Null means that this
  // backend cannot, and the driver then copies through memory from AllocateStaged.
  virtual absl::StatusOr<std::unique_ptr<Buffer>> Import(const Memory& pool) = 0;

  // How much its models and buffers may take of memory that is the device's own, which the driver
  // shares out among accounts. It is 0 if they use the host's. The call may open the device.
  virtual int64_t DeviceMemoryBytes() const { return 0; }

  // Whether the device has been lost, with all that it held, since this backend was made. It is
  // cheap, and worth asking after an Unavailable error: a new process is the surest way to recover.
  virtual bool WasLost() const { return false; }

  // Runs the submissions of one queue in order, and signals `done` exactly once for each. Those of
  // different queues may overlap. It may do the work on the calling thread.
  virtual void Submit(const Submission& submission, Fence& done) = 0;
};

}  // namespace nnhal
