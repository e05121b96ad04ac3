// What the daemon and a worker ask of each other. Most are the methods of hal/backend.h and
// hal/graph/weight_cache.h, with handles in place of objects. Each is answered with a status, and
// if that is ok with its Reply.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "hal/backend.h"
#include "service/workers/wire/graph_encoding.h"
#include "service/workers/wire/type_list.h"

namespace nnhal::workers {

// Names an object in the worker. The daemon chooses it, and passes it to the call that makes the
// object as `result`.
enum class Handle : uint64_t { kNone = 0 };

namespace call {

using Bytes = std::vector<std::byte>;
struct Done {};

// From the daemon. `device` counts among the worker's backends.

struct Supports {
  using Reply = Done;
  int32_t device = 0;
  EncodedGraph graph;  // Of one node.
  bool is_resolved = true;
};

struct ResolveExtension {
  using Reply = ExtensionResolution;
  int32_t device = 0;
  EncodedGraph graph;  // Of the inputs alone.
  OperationType type = {};
  std::vector<OperandInfo> outputs;
};

struct PackAhead {
  using Reply = std::vector<int32_t>;
  int32_t device = 0;
  EncodedGraph graph;
};

struct Compile {
  using Reply = Done;
  int32_t device = 0;
  EncodedGraph graph;
  Handle result = {};
};

struct ListCommands {
  using Reply = std::vector<CommandInfo>;
  Handle compilation = {};
  Bytes restored;
};

struct Record {
  using Reply = std::vector<Handle>;  // As Reserve::dropped. The result holds all the rest.
  Handle compilation = {};
  MemoryPlan plan;
  Handle result = {};
};

// The next part of what the compilation saves. The last is empty.
struct Save {
  using Reply = Bytes;
  Handle compilation = {};
};

struct Allocate {
  using Reply = int64_t;  // Its footprint.
  int32_t device = 0;
  int64_t size = 0;
  bool is_staged = false;
  Handle result = {};
};

// It comes with the pool's descriptor.
struct MapPool {
  using Reply = Done;
  int64_t file_offset = 0;
  int64_t size = 0;
  int protection = 0;
  Handle result = {};
};

struct Import {
  using Reply = bool;  // Whether the backend can use the pool in place.
  int32_t device = 0;
  Handle pool = {};
  Handle result = {};
};

struct DeviceMemoryBytes {
  using Reply = int64_t;
  int32_t device = 0;
};

// In a buffer, or in a pool.
struct Place {
  Handle object = {};
  int64_t offset = 0;
};

struct Write {
  using Reply = Done;
  Place to;
  Bytes bytes;
};

struct Read {
  using Reply = Bytes;
  Place from;
  int64_t size = 0;
};

// Write or Read, for bytes that lie in a pool.
struct Transfer {
  using Reply = Done;
  Place buffer;
  Place pool;
  int64_t size = 0;
  bool writes_buffer = false;
};

struct Copy {
  using Reply = Done;
  Handle to = {};
  Place from;
  int64_t size = 0;
};

struct Clear {
  using Reply = Done;
  Handle buffer = {};
};

struct Submit {
  // The time on the device's clock, or nothing if the submission is still in its queue.
  using Reply = std::optional<std::chrono::nanoseconds>;
  int32_t device = 0;
  Handle commands = {};
  int32_t first_command = 0;
  int32_t command_count = 0;
  Pieces pieces;
  std::vector<Place> bindings;
  std::vector<Hint> hints;
  int64_t passes = 1;
  std::vector<Stride> strides;
  int32_t queue = 0;
  bool is_clocked = false;
  Handle result = {};  // If given, the submission may be left in its queue until Finish.
};

struct Finish {
  using Reply = std::chrono::nanoseconds;
  Handle submission = {};
};

// In this order. A handle that names nothing is passed over.
struct Release {
  using Reply = Done;
  std::vector<Handle> objects;
};

// From the worker, while it answers a call that has a graph.

// The reply comes with a descriptor, and says where in that file the extent starts.
struct FetchExtent {
  using Reply = int64_t;
  int32_t index = 0;
};

// If the weights do not exist yet, the daemon calls Pack before it replies.
struct FindWeights {
  using Reply = Handle;
  std::vector<TensorId> sources;
  Bytes recipe;
  int64_t size = 0;
  bool is_code = false;
  std::vector<Handle> dropped;
};

struct Pack {
  using Reply = Done;
  Handle result = {};
};

struct Reserve {
  using Reply = Handle;
  int64_t size = 0;
  std::vector<Handle> dropped;  // Earlier replies that the backend has since let go of.
};

using All = TypeList<Supports, ResolveExtension, PackAhead, Compile, ListCommands, Record, Save,
                     Allocate, MapPool, Import, DeviceMemoryBytes, Write, Read, Transfer, Copy,
                     Clear, Submit, Finish, Release, FetchExtent, FindWeights, Pack, Reserve>;

// Whether the call with this index may run a backend's compiler.
constexpr bool Compiles(int index) { return index <= All::IndexOf<Save>(); }

}  // namespace call
}  // namespace nnhal::workers
