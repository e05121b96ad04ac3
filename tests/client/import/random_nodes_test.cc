// A file may hold any node at all. Each must be lowered to a valid model, or declined in one line.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/client/import/test_graph.h"

namespace nnhal::tflite {
namespace {

class RandomNodes {
 public:
  explicit RandomNodes(int seed) : engine_(seed) {}

  // The graph is its own branch, body and condition.
  TestGraph Make(std::string_view builtin) {
    TestGraph test;
    Node node = {.builtin = BuiltinCode(builtin).value(), .options = RandomOptions()};
    const bool is_long = builtin.ends_with("LSTM") || builtin.ends_with("RNN");
    const TensorType type = Type();
    for (int i = is_long ? Pick({5, 12, 24, 48}) : Pick({1, 1, 2, 2, 2, 3, 3, 4, 5, 6}); i > 0;
         --i) {
      node.inputs.push_back(Pick({0, 0, 0, 0, 0, 0, 0, 1}) != 0 ? kNoTensor : AddInput(test, type));
      node.intermediates.resize(Pick({0, 5}), Pick({0, 0, 0, 99}));
    }
    for (int i = Pick({1, 1, 1, 1, 2, 3, 4}); i > 0; --i) {
      node.outputs.push_back(test.Add(Any(Pick({type, type, Type()})), /*is_result=*/true));
    }
    test.graph.outputs = node.outputs;
    test.graph.nodes.push_back(node);
    test.Add(Vector({1}));  // A model needs an input.
    return test;
  }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }
  bool Flag() { return Pick({false, true}); }
  int32_t Number() {
    return Pick({0, 0, 0, 1, 1, 1, 1, 2, 2, 3, -1, -1, -2, INT32_MAX, INT32_MIN});
  }
  float Real() { return Pick({0.0F, 1.0F, -1.0F, 0.5F, NAN, INFINITY}); }

  TensorType Type() {
    using enum TensorType;
    return Pick({kFloat32, kFloat32, kFloat32, kInt32, kInt32, kInt64, kInt8, kInt8, kUint8, kInt16,
                 kBool, kFloat16, kInt64, kComplex64, kUint64, kInt4});
  }

  Data Any(TensorType type) {
    Data data = Of(type, Shape(Pick({0, 1, 1, 1, 2, 2, 3, 4, 4, 5})), {});
    size_t count = 1;
    for (int32_t& size : data.tensor.shape) {
      size = Pick({1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 4, 0});
      count *= size;
    }
    while (data.values.size() < count) data.values.push_back(std::clamp(Number(), 0, 3));
    if (count > 0 && (type == TensorType::kInt32 || type == TensorType::kInt64)) {
      data.values[engine_() % count] = Number();
    }
    data.tensor.quantization.scales.resize(Pick({0, 1, 1, 1, 1, 2}), 0.5);
    data.tensor.has_rank = Flag();
    return data;
  }

  int32_t AddInput(TestGraph& test, TensorType type) {
    Data data = Any(Pick({type, type, TensorType::kInt32}));
    data.is_constant = Flag() || data.values.empty();
    data.tensor.is_variable = data.is_constant && Pick({0, 0, 0, 0, 0, 1}) != 0;
    const int32_t tensor = test.Add(data);
    if (Pick({0, 0, 0, 1}) == 0 || data.tensor.shape.empty()) return tensor;
    // TILE by a number that comes at run time hides the shape.
    const int32_t multiples = test.Add(I32({static_cast<int32_t>(data.tensor.shape.size())}, {}));
    data.is_constant = false;
    if (Flag()) data.tensor.shape.clear();
    return test.Apply("TILE", {tensor, multiples}, data);
  }

  Options RandomOptions() {
    Options options = {.padding = Pick({Padding::kSame, Padding::kValid}), .beta = 1};
    for (int32_t* number :
         {&options.activation, &options.stride_width, &options.dilation_height,
          &options.window_width, &options.radius, &options.axis, &options.block_size,
          &options.mirror_mode, &options.begin_mask, &options.end_mask, &options.shrink_mask,
          &options.ellipsis_mask, &options.new_axis_mask, &options.batch_dimensions,
          &options.batch_axis, &options.projection_type, &options.bits, &options.svdf_rank}) {
      if (Flag()) *number = Number();
    }
    for (bool* flag : {&options.keep_dimensions, &options.end_is_offset, &options.transpose_a,
                       &options.transpose_b, &options.merge_outputs}) {
      *flag = Flag();
    }
    options.kernel_type = Flag() ? kBasicKernel : kFullKernel;
    for (float* real : {&options.alpha, &options.lowest, &options.highest}) *real = Real();
    options.new_shape = options.squeezed_axes = Shape(Pick({0, 1, 2}), Number());
    for (std::vector<int64_t>* list :
         {&options.slices.window_axes, &options.slices.collapsed_axes, &options.slices.indexed_axes,
          &options.slices.sizes, &options.edges.low, &options.edges.high,
          &options.edges.interior}) {
      list->resize(Pick({0, 1, 1, 2}), Number());
    }
    options.slices.index_axis = Number();
    options.reduce_function = Number();
    options.branches.resize(Pick({0, 1, 3}), Pick({0, 1}));
    options.seed = Number();
    options.algorithm = static_cast<RandomAlgorithm>(Number());
    options.combiner = static_cast<Combiner>(Number());
    options.weights_format = Pick({WeightsFormat::kPlain, WeightsFormat::kShuffled});
    options.boundaries = {Real(), Real()};
    return options;
  }

  std::mt19937 engine_;
};

TEST(RandomNodesTest, AreLoweredOrDeclinedInOneLine) {
  constexpr int kTrials = 150;
  RandomNodes random(GTEST_FLAG_GET(random_seed));
  int lowered = 0;
  for (const std::string_view builtin : ImportedBuiltins()) {
    for (int trial = 0; trial < kTrials; ++trial) {
      const absl::Status status = random.Make(builtin).Lower().status();
      lowered += status.ok() ? 1 : 0;
      ASSERT_EQ(status.message().find('\n'), std::string_view::npos) << status;
      // The validator starts so, and must find nothing that the importer has let through.
      ASSERT_FALSE(Text(status.message()).starts_with("main subgraph"))
          << builtin << ": " << status;
    }
  }
  EXPECT_GT(lowered, kTrials);
}

}  // namespace
}  // namespace nnhal::tflite
