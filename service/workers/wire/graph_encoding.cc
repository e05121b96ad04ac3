#include "service/workers/wire/graph_encoding.h"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <mutex>
#include <set>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/graph/constant_bytes.h"
#include "hal/limits.h"
#include "hal/model/source_node.h"
#include "service/workers/wire/encoding.h"
#include "service/workers/wire/parameter_types.h"

namespace nnhal::workers {

// A name from the table of operations. There are few, and like the table they last for ever.
template <>
struct Codec<std::string_view> {
  static void Put(Writer& out, std::string_view name) { Codec<std::string>::Put(out, name); }
  static void Get(Reader& in, std::string_view& name) {
    static auto& names = *new std::set<std::string>;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    name = *names.insert(in.Take<std::string>()).first;
  }
};

template <>
struct Codec<std::any> {
  static void Put(Writer& out, const std::any& parameters) {
    const int index = ParameterTypes::IndexOf(parameters.type());
    out.Put(index);
    ParameterTypes::With(index, [&]<typename T>() { out.Put(*std::any_cast<T>(&parameters)); });
  }
  static void Get(Reader& in, std::any& parameters) {
    ParameterTypes::With(in.Take<int>(), [&]<typename T>() { parameters = in.Take<T>(); });
  }
};

template <>
struct Codec<Tensor> {
  static void Put(Writer& out, const Tensor& tensor) {
    out.Put(static_cast<const TensorType&>(tensor), tensor.sent, tensor.open_axes);
  }
  static void Get(Reader& in, Tensor& tensor) {
    in.Get(static_cast<TensorType&>(tensor), tensor.sent, tensor.open_axes);
  }
};

template <>
struct Codec<SentOperation::Parameter> {
  static void Put(Writer& out, const SentOperation::Parameter& parameter) {
    const auto& [position, name, info, value] = parameter;
    std::optional<std::vector<std::byte>> bytes;
    if (value != nullptr) bytes.emplace(value.get(), value.get() + info.byte_size());
    out.Put(position, name, info, bytes);
  }
  static void Get(Reader& in, SentOperation::Parameter& parameter) {
    auto& [position, name, info, value] = parameter;
    std::optional<std::vector<std::byte>> bytes;
    in.Get(position, name, info, bytes);
    if (bytes) value = CopyOfBytes(bytes->data(), std::ssize(*bytes));
  }
};

// A backend can tell an open size by its sign, and needs no more.
template <>
struct Codec<std::shared_ptr<SizeTable>> {
  static void Put(Writer& /*out*/, const std::shared_ptr<SizeTable>& /*sizes*/) {}
  static void Get(Reader& /*in*/, std::shared_ptr<SizeTable>& /*sizes*/) {}
};

namespace {

// Constants that overlap are joined, so that no more bytes cross than the model has.
std::vector<Extent> FindExtents(const Graph& graph,
                                std::vector<std::span<const std::byte>>& places) {
  std::vector<std::pair<uintptr_t, TensorId>> constants;
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const std::byte* const data = graph.tensors[id].constant.get();
    if (data != nullptr) constants.emplace_back(reinterpret_cast<uintptr_t>(data), id);
  }
  std::ranges::sort(constants);
  std::vector<Extent> extents;
  places.clear();
  uintptr_t start = 0;
  for (const auto& [address, id] : constants) {
    if (extents.empty() || address >= start + extents.back().size) {
      start = address;
      extents.push_back({.offset_in_page = static_cast<int64_t>(start % getpagesize())});
      places.emplace_back(graph.tensors[id].constant.get(), 0);
    }
    Extent& extent = extents.back();
    extent.members.push_back({id, static_cast<int64_t>(address - start)});
    extent.size =
        std::max(extent.size, extent.members.back().offset + graph.tensors[id].byte_size());
    places.back() = {places.back().data(), static_cast<size_t>(extent.size)};
  }
  for (size_t i = 0; i < extents.size(); ++i) {
    if (extents[i].size > kMaxParameterBytes) continue;
    Checkpoint(extents[i].size);
    extents[i].bytes.assign(places[i].begin(), places[i].end());
  }
  return extents;
}

}  // namespace

absl::StatusOr<EncodedGraph> EncodeGraph(const Graph& graph,
                                         std::vector<std::span<const std::byte>>& places) {
  for (const Node& node : graph.nodes) {
    if (node.parameters.has_value() && ParameterTypes::IndexOf(node.parameters.type()) < 0) {
      return GeneralFailure("the parameters of ", node.op, " are missing from ParameterTypes");
    }
  }
  EncodedGraph encoded = {.extents = FindExtents(graph, places)};
  Writer(encoded.structure).Put(graph);
  return encoded;
}

absl::StatusOr<Graph> DecodeStructure(const EncodedGraph& encoded) {
  Reader in(encoded.structure, Sender::kDaemon);
  auto graph = in.Take<Graph>();
  if (!in.is_done()) return GeneralFailure("a graph does not parse");
  return graph;
}

}  // namespace nnhal::workers
