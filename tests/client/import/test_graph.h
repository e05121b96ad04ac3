// Source graphs for tests, written in code.
#pragma once

#include <deque>

#include "client/import/tflite/lowering.h"
#include "tests/client/run_in_process.h"

namespace nnhal::tflite {

using Shape = std::vector<int32_t>;

// A tensor with the stored values that it is given, or is expected to get.
struct Data {
  Tensor tensor;
  Values values;
  bool is_constant = false;
};

inline Data Of(TensorType type, const Shape& shape, const Values& values,
               const Quantization& q = {}) {
  return {{type, shape, q}, values};
}
inline Data F32(const Shape& shape, const Values& values) {
  return Of(TensorType::kFloat32, shape, values);
}
inline Data Vector(const Values& values) {
  return F32({static_cast<int32_t>(values.size())}, values);
}
inline Data I32(const Shape& shape, const Values& values) {
  return Of(TensorType::kInt32, shape, values);
}
inline Data I64(const Shape& shape, const Values& values) {
  return Of(TensorType::kInt64, shape, values);
}
inline Data I8(const Shape& shape, float scale, int64_t zero_point, const Values& values) {
  return Of(TensorType::kInt8, shape, values, {{scale}, {zero_point}});
}
inline Data U8(const Shape& shape, float scale, int64_t zero_point, const Values& values) {
  return Of(TensorType::kUint8, shape, values, {{scale}, {zero_point}});
}
inline Data Const(Data data) {
  data.is_constant = true;
  return data;
}
inline Data Ints(const Values& values) {
  return Const(I32({static_cast<int32_t>(values.size())}, values));
}
inline Data PerChannel(const Shape& shape, const std::vector<float>& scales, int32_t axis,
                       const Values& values) {
  return Const(Of(TensorType::kInt8, shape, values, {scales, {0, 0}, axis}));
}

struct TestGraph {
  // What is not a constant is an input, unless it is a result.
  int32_t Add(const Data& data, bool is_result = false) {
    const auto index = static_cast<int32_t>(graph.tensors.size());
    Tensor& tensor = graph.tensors.emplace_back(data.tensor);
    if (data.is_constant) {
      tensor.data = constants.emplace_back(Encode(tensor.type, data.values));
    } else if (!is_result) {
      graph.inputs.push_back(index);
      inputs.push_back(data.values);
    }
    return index;
  }

  // Returns the node's result.
  int32_t Apply(std::string_view builtin, const Shape& from, const Data& result) {
    graph.nodes.push_back({BuiltinCode(builtin).value(), from, {Add(result, true)}});
    return graph.nodes.back().outputs[0];
  }

  absl::StatusOr<LoadedModel> Lower(const ImportOptions& options = {}) const {
    return LowerModel({&graph, 1}, options);
  }

  static std::vector<std::byte> Encode(TensorType type, const Values& values) {
    std::vector<std::byte> bytes;
    const auto append = [&](auto value) {
      const auto stored = std::as_bytes(std::span(&value, 1));
      bytes.insert(bytes.end(), stored.begin(), stored.end());
    };
    for (const double value : values) {
      if (type == TensorType::kFloat32) append(static_cast<float>(value));
      if (type == TensorType::kFloat16) append(DoubleToHalf(value));
      if (type == TensorType::kInt64) append(static_cast<int64_t>(value));
      if (type == TensorType::kInt32) append(static_cast<int32_t>(value));
      if (type == TensorType::kInt16) append(static_cast<int16_t>(value));
      if (type == TensorType::kInt8) append(static_cast<int8_t>(value));
      if (type == TensorType::kUint8 || type == TensorType::kBool)
        append(static_cast<uint8_t>(value));
    }
    return bytes;
  }

  SourceGraph graph;
  std::deque<std::vector<std::byte>> constants;
  std::vector<Values> inputs;
};

}  // namespace nnhal::tflite
