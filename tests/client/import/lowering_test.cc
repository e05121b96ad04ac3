#include "client/import/tflite/lowering.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/client/import/test_graph.h"

namespace nnhal::tflite {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

// One node.
struct Case {
  std::string_view builtin;
  std::vector<Data> inputs;
  std::vector<Data> outputs;
  Options options;

  TestGraph MakeGraph() const {
    TestGraph test;
    Node node = {.builtin = BuiltinCode(builtin).value(), .options = options};
    for (const Data& input : inputs) node.inputs.push_back(test.Add(input));
    for (const Data& output : outputs) node.outputs.push_back(test.Add(output, true));
    test.graph.outputs = node.outputs;
    test.graph.nodes = {node};
    return test;
  }
};

constexpr Padding kValid = Padding::kValid;
constexpr int32_t kRelu = 1;

std::vector<Case> LayerCases() {
  const Data row = F32({1, 1, 4, 1}, {1, 2, 3, 4});
  const Data pair = Const(F32({1, 1, 2, 1}, {1, 10}));
  const Data pixel = I8({1, 1, 1, 2}, 0.5, 1, {3, 5});  // 1 and 2.
  const Data image = I8({1, 2, 2, 2}, 1, -1, {0, 9, 1, 19, 2, 29, 5, 19});
  const Options pool = {.padding = kValid, .stride_width = 2, .window_width = 2};
  // clang-format off
  return {
      {"CONV_2D", {row, pair, Const(Vector({-30}))}, {F32({1, 1, 4, 1}, {0, 2, 13, 0})},
       {.activation = kRelu}},
      // No bias.
      {"CONV_2D", {row, pair}, {F32({1, 1, 2, 1}, {21, 43})},
       {.padding = kValid, .stride_width = 2}},
      {"CONV_2D", {row, pair}, {F32({1, 1, 2, 1}, {31, 42})},
       {.padding = kValid, .dilation_width = 2}},
      // Two groups.
      {"CONV_2D", {F32({1, 1, 1, 4}, {1, 2, 3, 4}), Const(F32({2, 1, 1, 2}, {1, 1, 1, -1}))},
       {F32({1, 1, 1, 2}, {3, -1})}},
      {"CONV_2D", {pixel, PerChannel({2, 1, 1, 2}, {1, 2}, 0, {1, 1, 3, 0}), Ints({2, 4})},
       {I8({1, 1, 1, 2}, 1, 0, {4, 10})}},
      // One scale "per channel", and a bias whose scale is a little off.
      {"CONV_2D", {pixel, PerChannel({1, 1, 1, 2}, {2}, 3, {1, 1}),
                   Const(Of(TensorType::kInt32, {1}, {4}, {{1.001F}}))},
       {I8({1, 1, 1, 1}, 1, 0, {10})}},
      {"DEPTHWISE_CONV_2D", {F32({1, 1, 1, 2}, {1, 10}), Const(F32({1, 1, 1, 4}, {1, 2, 3, 4}))},
       {F32({1, 1, 1, 4}, {1, 2, 30, 40})}},
      {"DEPTHWISE_CONV_2D", {pixel, PerChannel({1, 1, 1, 2}, {1, 2}, 3, {3, 4})},
       {I8({1, 1, 1, 2}, 1, 0, {3, 16})}},
      {"TRANSPOSE_CONV", {Ints({1, 1, 4, 1}), pair, F32({1, 1, 2, 1}, {1, 2})},
       {F32({1, 1, 4, 1}, {1, 10, 2, 20})}, {.padding = kValid, .stride_width = 2}},
      {"FULLY_CONNECTED", {row, Const(F32({1, 2}, {1, 10})), Const(Vector({1}))},
       {F32({2, 1}, {22, 44})}},
      {"FULLY_CONNECTED", {Vector({1, 2}), Const(F32({1, 2}, {1, 10}))}, {F32({1, 1}, {21})}},
      {"FULLY_CONNECTED", {F32({1, 2, 2}, {1, 2, 3, 4}), Const(F32({1, 2}, {1, 10}))},
       {F32({1, 2, 1}, {21, 43})}, {.keep_dimensions = true}},
      {"FULLY_CONNECTED", {pixel, PerChannel({2, 2}, {1, 2}, 0, {-1, -1, 3, 0}), Ints({2, 4})},
       {I8({1, 2}, 1, 0, {0, 10})}, {.activation = kRelu}},
      {"FULLY_CONNECTED", {pixel, PerChannel({2, 2}, {1, 2}, 0, {1, 1, 3, 0})},
       {I8({1, 1, 1, 2}, 1, 0, {3, 6})}, {.keep_dimensions = true}},
      {"AVERAGE_POOL_2D", {row}, {F32({1, 1, 2, 1}, {1.5, 3.5})}, pool},
      {"MAX_POOL_2D", {row}, {F32({1, 1, 2, 1}, {2, 4})}, pool},
      {"L2_POOL_2D", {F32({1, 1, 2, 1}, {1, 7})}, {F32({1, 1, 1, 1}, {5})}, pool},
      {"MEAN", {row, Ints({2})}, {F32({1, 1, 1, 1}, {2.5})}, {.keep_dimensions = true}},
      {"MEAN", {image, Ints({1, 2})}, {I8({1, 2}, 1, -1, {2, 19})}},
      // Means that change the quantization.
      {"MEAN", {image, Ints({2, -3})}, {I8({1, 2}, 0.5, 4, {10, 44})}},
      {"MEAN", {image, Ints({1, 2})}, {I8({1, 1, 1, 2}, 0.5, 4, {10, 44})},
       {.keep_dimensions = true}},
      {"MEAN", {image, Ints({3})}, {I8({1, 2, 2}, 0.5, 0, {11, 22, 33, 26})}},
      {"RESIZE_BILINEAR", {F32({1, 1, 2, 1}, {0, 4}), Ints({1, 3})},
       {F32({1, 1, 3, 1}, {0, 2, 4})}, {.align_corners = true}},
      {"RESIZE_NEAREST_NEIGHBOR", {row, Ints({1, 2})}, {F32({1, 1, 2, 1}, {2, 4})},
       {.half_pixel_centers = true}},
  };
  // clang-format on
}

std::vector<Case> MathCases() {
  const Data x = Vector({-2, 0.5, 8});
  const Data two = Const(F32({}, {2}));
  const Data squares = Vector({1, 4});
  const Data matrix = F32({2, 2}, {1, 5, 4, 2});
  const double e = std::exp(1);
  // clang-format off
  return {
      {"ADD", {x, two}, {Vector({0, 2.5, 6})}, {.activation = 3}},
      {"ADD", {F32({}, {1}), two}, {F32({}, {3})}},
      {"ADD", {U8({1}, 0.5, 10, {14}), U8({1}, 2, 0, {3})}, {U8({1}, 0.25, 1, {33})}},
      {"SUB", {x, two}, {Vector({-4, -1.5, 6})}},
      {"MUL", {x, two}, {Vector({0, 1, 16})}, {.activation = kRelu}},
      {"DIV", {x, two}, {Vector({-1, 0.25, 4})}},
      {"POW", {x, two}, {Vector({4, 0.25, 64})}},
      {"MAXIMUM", {x, two}, {Vector({2, 2, 8})}},
      {"MINIMUM", {x, two}, {Vector({-2, 0.5, 2})}},
      {"PRELU", {x, two}, {Vector({-4, 0.5, 8})}},
      {"ABS", {x}, {Vector({2, 0.5, 8})}},
      {"NEG", {x}, {Vector({2, -0.5, -8})}},
      {"FLOOR", {x}, {Vector({-2, 0, 8})}},
      {"EXP", {Vector({0, 1})}, {Vector({1, e})}},
      {"LOG", {Vector({1, e})}, {Vector({0, 1})}},
      {"SQRT", {squares}, {Vector({1, 2})}},
      {"RSQRT", {squares}, {Vector({1, 0.5})}},
      {"RELU", {x}, {Vector({0, 0.5, 8})}},
      {"RELU6", {x}, {Vector({0, 0.5, 6})}},
      {"RELU_N1_TO_1", {x}, {Vector({-1, 0.5, 1})}},
      {"RELU_0_TO_1", {x}, {Vector({0, 0.5, 1})}},
      {"LEAKY_RELU", {x}, {Vector({-0.5, 0.5, 8})}, {.alpha = 0.25}},
      {"LEAKY_RELU", {I8({2}, 1, 0, {-8, 3})}, {I8({2}, 0.5, 0, {4, 6})}, {.alpha = -0.25}},
      {"ELU", {Vector({-1, 2})}, {Vector({1 / e - 1, 2})}},
      {"HARD_SWISH", {Vector({-4, 1.5, 5})}, {Vector({0, 1.125, 5})}},
      {"LOGISTIC", {Vector({0, 1})}, {Vector({0.5, e / (e + 1)})}},
      {"TANH", {Vector({0, 0.5})}, {Vector({0, (e - 1) / (e + 1)})}},
      {"SOFTMAX", {F32({1, 2}, {0, 2})}, {F32({1, 2}, {1 / (e + 1), e / (e + 1)})}, {.beta = 0.5}},
      {"LOG_SOFTMAX", {F32({1, 2}, {3, 3})}, {F32({1, 2}, {-std::log(2), -std::log(2)})}},
      {"L2_NORMALIZATION", {F32({1, 2}, {3, 4})}, {F32({1, 2}, {0.6, 0.8})}},
      {"LOCAL_RESPONSE_NORMALIZATION", {F32({1, 1, 1, 2}, {3, 4})}, {F32({1, 1, 1, 2}, {0.3, 0.4})},
       {.alpha = 3, .beta = 0.5, .bias = 25, .radius = 1}},
      {"SUM", {matrix, Ints({0, 1})}, {F32({}, {12})}},
      {"REDUCE_MAX", {matrix, Const(I32({}, {1}))}, {Vector({5, 4})}},
      {"REDUCE_MIN", {matrix, Ints({0})}, {F32({1, 2}, {1, 2})}, {.keep_dimensions = true}},
      {"ARG_MAX", {matrix, Const(I64({}, {-1}))}, {I64({2}, {1, 0})}},
      {"ARG_MIN", {x, Ints({0})}, {I32({}, {0})}},
      {"CAST", {Of(TensorType::kUint8, {2}, {0, 200})}, {Vector({0, 200})}},
      {"QUANTIZE", {x}, {I8({3}, 0.5, 1, {-3, 2, 17})}},
      {"QUANTIZE", {U8({2}, 0.5, 128, {0, 255})}, {I8({2}, 0.5, 0, {-128, 127})}},
      {"CAST", {Vector({-3e9, 3e9, NAN})}, {I32({3}, {INT32_MIN, INT32_MAX, 0})}},
      {"ABS", {F32({2, 0}, {})}, {F32({2, 0}, {})}},
      {"POW", {I32({2}, {2, -3}), I32({2}, {10, 3})}, {I32({2}, {1024, -27})}},
      {"DEQUANTIZE", {U8({2}, 0.5, 2, {0, 5})}, {Vector({-1, 1.5})}},
      {"DEQUANTIZE", {Of(TensorType::kFloat16, {1}, {1.5})}, {Vector({1.5})}},
      // NNAPI has these only for floats, or only with one quantization.
      {"SUM", {I8({2}, 0.5, 1, {5, 7}), Ints({0})}, {I8({}, 1, -1, {4})}},
      {"RELU", {I8({2}, 1, 0, {-5, 7})}, {I8({2}, 0.5, -128, {-128, -114})}},
  };
  // clang-format on
}

std::vector<Case> ShapeCases() {
  const Values four = {1, 2, 3, 4};
  const Data x = Vector(four);
  const Data matrix = F32({2, 2}, four);
  const Data paddings = Const(I64({1, 2}, {1, 0}));
  // clang-format off
  return {
      {"RESHAPE", {x}, {matrix}, {.new_shape = {2, -1}}},
      {"RESHAPE", {x, Ints({-1, 2})}, {matrix}, {.new_shape = {4}}},
      {"RESHAPE", {x, I32({2}, {2, 2})}, {matrix}},
      {"RESHAPE", {Vector({7}), Ints({})}, {F32({}, {7})}},
      {"RESHAPE", {Vector({7})}, {F32({}, {7})}, {.new_shape = {0}}},
      {"SQUEEZE", {F32({1, 4, 1}, four)}, {x}},
      {"SQUEEZE", {F32({1, 4, 1}, four)}, {F32({1, 4}, four)}, {.squeezed_axes = {-1}}},
      {"EXPAND_DIMS", {x, Ints({-1})}, {F32({4, 1}, four)}},
      {"EXPAND_DIMS", {F32({}, {7}), Ints({0})}, {Vector({7})}},
      {"SHAPE", {F32({1, 4}, four)}, {I32({2}, {1, 4})}},
      {"TRANSPOSE", {matrix, Ints({1, 0})}, {F32({2, 2}, {1, 3, 2, 4})}},
      {"CONCATENATION", {matrix, F32({2, 1}, {5, 6})}, {F32({2, 3}, {1, 2, 5, 3, 4, 6})},
       {.axis = -1}},
      {"CONCATENATION", {I8({1}, 1, 0, {3}), I8({1}, 2, 1, {3})}, {I8({2}, 1, 0, {3, 4})}},
      {"PACK", {Vector({1, 3}), Vector({2, 4})}, {matrix}, {.axis = -1}},
      {"PACK", {I32({}, {1}), I32({}, {2})}, {I32({2}, {1, 2})}},
      {"SPLIT", {Ints({0}), x}, {Vector({1, 2}), Vector({3, 4})}},
      {"SLICE", {x, Ints({1}), Ints({2})}, {Vector({2, 3})}},
      {"STRIDED_SLICE", {matrix, Ints({1, 1}), Ints({2, 0}), Ints({1, 1})}, {Vector({3, 4})},
       {.begin_mask = 2, .end_mask = 2, .shrink_mask = 1}},
      {"STRIDED_SLICE", {x, Ints({-1}), Ints({0}), Ints({1})}, {F32({}, {4})}, {.shrink_mask = 1}},
      {"TILE", {Vector({1, 2}), Ints({2})}, {Vector({1, 2, 1, 2})}},
      {"PAD", {I8({1}, 1, -5, {3}), paddings}, {I8({2}, 1, -5, {-5, 3})}},
      {"PADV2", {x, paddings, Const(F32({}, {9}))}, {Vector({9, 1, 2, 3, 4})}},
      {"PADV2", {I8({1}, 1, 0, {3}), paddings, Const(I8({}, 1, 0, {-9}))}, {I8({2}, 1, 0, {-9, 3})}},
      {"MIRROR_PAD", {x, paddings}, {Vector({2, 1, 2, 3, 4})}},
      {"MIRROR_PAD", {x, paddings}, {Vector({1, 1, 2, 3, 4})}, {.mirror_mode = 1}},
      {"SPACE_TO_DEPTH", {F32({1, 2, 2, 1}, four)}, {F32({1, 1, 1, 4}, four)}, {.block_size = 2}},
      {"DEPTH_TO_SPACE", {F32({1, 1, 1, 4}, four)}, {F32({1, 2, 2, 1}, four)}, {.block_size = 2}},
  };
  // clang-format on
}

void ExpectOutputs(const TestGraph& test, const std::vector<Data>& expected) {
  const absl::StatusOr<LoadedModel> loaded = test.Lower();
  ASSERT_TRUE(loaded.ok()) << loaded.status();
  const auto outputs = RunInProcess(loaded->model, test.inputs);
  ASSERT_TRUE(outputs.ok()) << outputs.status();
  ASSERT_EQ(outputs->size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const Shape& shape = expected[i].tensor.shape;
    EXPECT_EQ(loaded->model.interface()->outputs[i].shape(),
              DeclaredShape::Exactly({shape.begin(), shape.end()}));
    EXPECT_THAT((*outputs)[i], Pointwise(DoubleNear(1e-5), expected[i].values));
  }
}

// tests/end_to_end/importer/test_import.py compares every imported builtin with LiteRT.
TEST(LoweringTest, ComputesKnownAnswers) {
  for (const std::vector<Case>& cases : {LayerCases(), MathCases(), ShapeCases()}) {
    for (const Case& test : cases) {
      SCOPED_TRACE(Text(test.builtin, ", case ", &test - cases.data()));
      ExpectOutputs(test.MakeGraph(), test.outputs);
    }
  }
}

TEST(LoweringTest, SaysWhyItDeclines) {
  const Data x = Vector({1, 2});
  const Data pixel = F32({1, 1, 1, 1}, {1});
  const Data ints = I32({1}, {1});
  Data custom = Const(x);
  custom.tensor.scheme = "custom";
  // clang-format off
  const std::pair<Case, const char*> cases[] = {
      {{"SKIP_GRAM", {x}, {x}}, "unsupported operator SKIP_GRAM"},
      {{"WHILE", {x}, {x}, {.body_graph = 1}}, "node 0 (WHILE): there is no graph 1 among 1"},
      {{"WHILE", {x}, {x}}, "graphs nest deeper than the limit of 32"},
      {{"CONV_2D", {pixel, Const(x)}, {pixel}}, "input 1 must have rank 4, got shape [2]"},
      {{"CONV_2D", {pixel, pixel}, {pixel}, {.stride_width = 0}}, "stride_width must be at least 1"},
      {{"CONV_2D", {pixel, F32({1 << 29, 1, 1, 1}, {})}, {pixel}}, "above the limit of 64 MiB"},
      {{"FULLY_CONNECTED", {x, x}, {x}, {.weights_format = WeightsFormat{2}}}, "format 2 is unknown"},
      {{"ADD", {x}, {x}}, "needs 2 inputs, got 1"},
      {{"ADD", {x, x, x}, {x}}, "takes at most 2 inputs, got 3"},
      {{"ADD", {x, x}, {}}, "needs 1 output, got 0"},
      {{"ADD", {x, x}, {Const(x)}}, "output 0 is a constant"},
      {{"ADD", {x, x}, {x}, {.activation = 4}}, "fused activation 4"},
      {{"ADD", {x, Vector({1, 2, 3})}, {x}}, "shapes [2] and [3] do not broadcast"},
      {{"ADD", {x, Const(F32({2}, {1}))}, {x}}, "input 1: a constant TENSOR_FLOAT32 [2] needs 8"},
      {{"ADD", {x, custom}, {x}}, "input 1: custom quantization"},
      {{"ARG_MAX", {x, Const(I64({}, {0x1p32}))}, {ints}}, "axis must be"},
      {{"BROADCAST_TO", {x, Ints({3})}, {x}}, "shape [2] does not broadcast to [3]"},
      {{"READ_VARIABLE", {x}, {x}}, "input 0 must come from VAR_HANDLE"},
      {{"ABS", {Of(TensorType::kString, {1}, {})}, {x}}, "input 0: string tensors are not"},
      {{"ABS", {x}, {Of(TensorType::kString, {1}, {})}}, "output 0: string tensors are not"},
      {{"CONV_2D", {pixel, F32({0, 1, 1, 1}, {})}, {pixel}}, "input 1 cannot be empty"},
      {{"ABS", {I8({1}, 1, 200, {})}, {x}}, "must be -128 to 127, got 200"},
      {{"RESHAPE", {Of(TensorType::kInt8, {1}, {})}, {I8({1}, 0.5, 0, {})}, {.new_shape = {1}}},
       "output 0 must be TENSOR_INT8"},
      {{"TILE", {x, Const(I64({1}, {1e12}))}, {x}}, "multiples must fit 32 bits, got 1000000000000"},
  };
  // clang-format on
  for (const auto& [test, message] : cases) {
    EXPECT_THAT(std::string(test.MakeGraph().Lower().status().message()), HasSubstr(message));
  }
}

TEST(LoweringTest, ListsEveryMissingOperatorInOneLine) {
  const Data x = I32({1}, {1});
  TestGraph test;
  int32_t last = test.Add(x);
  for (const char* builtin : {"ABS", "HASHTABLE", "CUSTOM", "ADD", "ABS", "HASHTABLE", "CALL"}) {
    last = test.Apply(builtin, {last, last}, x);
  }
  test.graph.nodes[2].custom_name = "My\nOperator";
  // It calls the second graph. Nothing calls the third.
  test.graph.nodes.push_back({*BuiltinCode("IF"), {999}, {}, {.then_graph = 1, .else_graph = 1}});
  const SourceGraph graphs[] = {
      test.graph, {.nodes = {{.builtin = 9999}, {.builtin = 30}}}, {.nodes = {{.builtin = 8888}}}};
  const absl::Status status = LowerModel(graphs).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kUnimplemented);
  EXPECT_EQ(
      status.message(),
      R"(unsupported operators CALL, HASHTABLE, SKIP_GRAM, builtin 9999, custom "My\x0aOperator"; )"
      "node 0 (ABS): takes at most 1 input, got 2");
}

TEST(LoweringTest, LeavesNothingBehindWhenItDeclines) {
  TestGraph test;
  const int32_t x = test.Add(Vector({1, 2}));
  const int32_t weights = test.Add(Const(F32({1, 2}, {3, 4})));
  test.Apply("FULLY_CONNECTED", {x, weights}, I32({1, 1}, {}));  // Declined at its last step.
  const int32_t sum = test.Apply("ADD", {x, weights}, F32({1, 2}, {}));
  Lowering lowering(test.graph);
  ASSERT_TRUE(lowering.AddInput(x).ok());
  EXPECT_FALSE(lowering.AddNode(test.graph.nodes[0]).ok());
  EXPECT_FALSE(lowering.IsAvailable(test.graph.nodes[0].outputs[0]));
  ASSERT_TRUE(lowering.AddNode(test.graph.nodes[1]).ok());
  ASSERT_TRUE(lowering.AddOutput(sum).ok());
  const ValidatedModel model = lowering.Build()->model;
  EXPECT_EQ(model->main.operations.size(), 1);
  EXPECT_EQ(model->main.operands.size(), 4);
  EXPECT_THAT(*RunInProcess(model, test.inputs), ElementsAre(Values{4, 6}));
}

TEST(LoweringTest, CopiesOutputsThatAreInputsConstantsOrRepeats) {
  TestGraph test;
  const int32_t x = test.Add(Vector({1, -2}));
  const int32_t negated = test.Apply("NEG", {x}, Vector({0, 0}));
  test.graph.outputs = {x, negated, negated, test.Add(Const(I32({}, {5})))};
  ExpectOutputs(test, {Vector({1, -2}), Vector({-1, 2}), Vector({-1, 2}), I32({}, {5})});
}

TEST(LoweringTest, InfersShapesThatTheFileGetsWrongAndKeepsNames) {
  TestGraph test;
  const int32_t x = test.Add(F32({2, 3}, {}));
  const int32_t y = test.Apply("ABS", {x}, F32({}, {}));
  test.graph.outputs = {test.Apply("ARG_MAX", {y, test.Add(Ints({1}))}, I64({9, 9}, {}))};
  test.graph.tensors.back().name = "best";
  const LoadedModel loaded = *test.Lower();
  EXPECT_EQ(loaded.model.interface()->outputs[0].dimensions, Dimensions{2});
  EXPECT_EQ(loaded.outputs[0].name, "best");
  EXPECT_EQ(loaded.model.interface()->outputs[0].type, OperandType::kTensorInt64);
}

}  // namespace
}  // namespace nnhal::tflite
