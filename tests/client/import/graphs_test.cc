// What a lowered model looks like, where that decides how well it can run.
#include <gmock/gmock.h>

#include "client/import/common/shape_inference.h"
#include "client/import/tflite/graph_lowering.h"
#include "hal/operations/built_in_types.h"
#include "tests/client/import/test_graph.h"

namespace nnhal::tflite {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum OperationType;
using built_in::General;

std::vector<OperationType> OperationsOf(const Subgraph& subgraph) {
  std::vector<OperationType> types;
  types.reserve(subgraph.operations.size());
  for (const Operation& operation : subgraph.operations) types.push_back(operation.type);
  return types;
}

// Three passes that each write `item` times `factor` into a list, as the converter spells it.
struct ListLoop {
  ListLoop() {
    const Data values[] = {Const(I32({}, {0})), Const(F32({3, 2}, Values(6))), F32({1, 2}, {1, 2}),
                           Const(Vector({10, 100}))};
    Node loop = {.builtin = BuiltinCode("WHILE").value(),
                 .options = {.condition_graph = 1, .body_graph = 2}};
    for (Data value : values) {
      loop.inputs.push_back(main.Add(value));
      value.is_constant = false;
      loop.outputs.push_back(main.Add(value, true));
      condition.Add(value);
      body.Add(value);
    }
    main.graph.nodes = {loop};
    main.graph.outputs = {loop.outputs[1]};
    condition.graph.outputs = {condition.Apply("LESS", {0, condition.Add(Const(I32({}, {3})))},
                                               Of(TensorType::kBool, {}, {}))};
    const int32_t next = body.Apply("ADD", {0, body.Add(Const(I32({}, {1})))}, I32({}, {}));
    const auto pair = [&](int32_t first, double second) {
      return body.Apply("PACK", {first, body.Add(Const(I32({}, {second})))}, I32({2}, {}));
    };
    const Data row = F32({1, 2}, {});
    const Shape parts = {body.Apply("SLICE", {1, body.Add(Ints({0, 0})), pair(0, -1)}, row),
                         body.Apply("MUL", {2, 3}, row),
                         body.Apply("SLICE", {1, pair(next, 0), body.Add(Ints({-1, -1}))}, row)};
    body.graph.outputs = {next, body.Apply("CONCATENATION", parts, F32({3, 2}, {})), 2, 3};
  }

  TestGraph main;
  TestGraph condition;
  TestGraph body;
};

TEST(GraphsTest, KeepsALoopStaticAndCarriesOnlyWhatChanges) {
  const ListLoop test;
  const SourceGraph graphs[] = {test.main.graph, test.condition.graph, test.body.graph};
  const ValidatedModel model = LowerModel(graphs).value().model;
  ASSERT_THAT(OperationsOf(model->main), ElementsAre(kWhile));
  const Subgraph& body = model->referenced[1];
  EXPECT_EQ(body.inputs.size(), 3);   // The constant is inside.
  EXPECT_EQ(body.outputs.size(), 2);  // The item is only read.
  EXPECT_THAT(OperationsOf(body),
              ElementsAre(General(kAdd), kMul, General(kPack), built_in::kUpdateSlice));
  EXPECT_THAT(RunInProcess(model, test.main.inputs).value(),
              ElementsAre(Values{10, 200, 10, 200, 10, 200}));
}

TEST(GraphsTest, LowersPartOfAGraph) {
  const ListLoop test;
  const SourceGraph graphs[] = {test.main.graph, test.condition.graph, test.body.graph};
  const Node& loop = graphs[0].nodes[0];
  EXPECT_TRUE(LowerNodes(graphs, Shape{0}, graphs[0].inputs, loop.outputs).ok());
  EXPECT_THAT(Text(LowerNodes({graphs, 1}, Shape{0}, graphs[0].inputs, loop.outputs).status()),
              HasSubstr("there is no graph 2"));
  const LoadedModel part =
      LowerNodes({&graphs[2], 1}, Shape{3}, Shape{3, 2}, graphs[2].nodes[3].outputs).value();
  EXPECT_THAT(RunInProcess(part.model, {{3, 4}, {5, 6}}).value(), ElementsAre(Values{15, 24}));
}

TEST(GraphsTest, StopsGraphsThatCallEachOtherTooOften) {
  // Each level calls the next one four times.
  std::vector<SourceGraph> graphs(kMaxSubgraphDepth);
  for (int32_t level = 0; level < kMaxSubgraphDepth; ++level) {
    TestGraph test;
    int32_t last = test.Add(Vector({1}));
    for (int i = 0; i < 4 && level + 1 < kMaxSubgraphDepth; ++i) {
      last = test.Apply("STABLEHLO_COMPOSITE", {last}, Vector({0}));
      test.graph.nodes.back().options.body_graph = level + 1;
    }
    test.graph.outputs = {last};
    graphs[level] = test.graph;
  }

  Import import = {graphs, {.steps = 10000}};
  PartialModel model;
  const Binding input = {model.builder.Input(Float32Tensor({1}))};
  EXPECT_THAT(Text(GraphLowering(import, graphs[0], model).Call({&input, 1}).status()),
              HasSubstr("importing takes more than"));
}

TestGraph FlattenWithBatch() {
  TestGraph test;
  const int32_t x = test.Add(F32({1, 2, 3}, {}));
  test.graph.tensors[x].signature = {-1, 2, 3};
  const int32_t shape = test.Apply("SHAPE", {x}, I32({3}, {}));
  const int32_t batch = test.Apply(
      "STRIDED_SLICE", {shape, test.Add(Ints({0})), test.Add(Ints({1})), test.Add(Ints({1}))},
      I32({}, {}));
  test.graph.nodes.back().options.shrink_mask = 1;
  const int32_t flat = test.Apply("PACK", {batch, test.Add(Const(I32({}, {6})))}, I32({2}, {}));
  test.graph.outputs = {test.Apply("RESHAPE", {x, flat}, F32({1, 6}, {}))};
  return test;
}

TEST(GraphsTest, LeavesNoShapeArithmeticToTheDevice) {
  const TestGraph test = FlattenWithBatch();
  EXPECT_THAT(test.Lower()->inputs[0].signature, ElementsAre(0, 2, 3));
  for (const int64_t batch : {0, 1, 5}) {
    const ValidatedModel model = test.Lower({.input_shapes = {{batch, 2, 3}}}).value().model;
    EXPECT_THAT(OperationsOf(model->main), ElementsAre(kReshape));
    EXPECT_THAT(model.interface()->outputs[0].dimensions, ElementsAre(batch, 6));
  }
}

TEST(GraphsTest, FixesTheDeclaredSizesUnlessAskedToKeepThemOpen) {
  const struct {
    ImportOptions options;
    Dimensions in_model;
    Dimensions by_default;
  } cases[] = {
      {{}, {1, 6}, {1, 6}},
      {{.keep_sizes_open = true}, {0, 6}, {1, 6}},
      {{.input_shapes = {{4, 2, 3}}}, {4, 6}, {4, 6}},
      {{.input_shapes = {{4, 2, 3}}, .keep_sizes_open = true}, {0, 6}, {4, 6}},
      {{.input_shapes = {{kOpenSize, 3, 2}}, .shapes_are_exact = true}, {0, 6}, {1, 6}},
      {{.input_shapes = {{4, 6}}}, {4, 6}, {4, 6}},
  };
  for (const auto& [options, in_model, by_default] : cases) {
    const LoadedModel loaded = FlattenWithBatch().Lower(options).value();
    EXPECT_EQ(loaded.model.interface()->outputs[0].dimensions, in_model);
    EXPECT_EQ(loaded.outputs[0].default_shape.dimensions, by_default);
  }
}

TEST(GraphsTest, LeavesOpenTheDeclaredSizesThatTheGraphCannotTake) {
  TestGraph test;
  const int32_t x = test.Add(F32({1, 1, 1, 1}, {}));
  test.graph.tensors[x].signature = {1, -1, -1, 1};
  const int32_t filter = test.Add(Const(F32({2, 2, 2, 1}, Values(8))));
  test.graph.outputs = {test.Apply("CONV_2D", {x, filter}, F32({1, 1, 1, 2}, {}))};
  test.graph.nodes[0].options.padding = Padding::kValid;
  const LoadedModel loaded = test.Lower().value();
  EXPECT_THAT(loaded.inputs[0].default_shape.dimensions, ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(loaded.outputs[0].default_shape.dimensions, ElementsAre(1, 0, 0, 2));

  const auto infer = [&](const Dimensions& shape) {
    return InferOutputShapes(*loaded.model, {&shape, 1});
  };
  EXPECT_THAT(infer({1, 5, 3, 1}).value()[0].dimensions, ElementsAre(1, 4, 2, 2));
  EXPECT_THAT(Text(infer({1, 1, 3, 1}).status()),
              HasSubstr("node 0 (CONV_2D) cannot take the shape of input 0"));
  EXPECT_THAT(Text(infer({2, 5, 3, 1}).status()), HasSubstr("input 0 must have shape"));
  EXPECT_THAT(Text(test.Lower({.input_shapes = {{1, 1, 3, 1}}, .keep_sizes_open = true}).status()),
              HasSubstr("the graph cannot take input 0 as [1, 1, 3, 1]: node 0 (CONV_2D)"));
}

TEST(GraphsTest, LeavesCompressedWeightsAsTheyAreStored) {
  TestGraph test;
  const int32_t x = test.Add(F32({1, 4}, {1, 1, 10, 10}));
  const int32_t scales = test.Add(Const(Of(TensorType::kFloat16, {1, 2}, {0.5, -2})));
  const int32_t weights = test.Add(Const(Of(TensorType::kUint8, {1, 4}, {0x21, 0x3F})));
  test.graph.tensors[weights].type = TensorType::kInt4;  // 1, 2, -1 and 3.
  test.graph.tensors[weights].blocks = {.scales = scales, .size = 2};
  test.graph.outputs = {test.Apply("FULLY_CONNECTED", {x, weights}, F32({1, 1}, {}))};
  const ValidatedModel model = test.Lower().value().model;
  ASSERT_THAT(OperationsOf(model->main), ElementsAre(General(kDequantize), kFullyConnected));
  EXPECT_EQ(model->main.operands[model->main.operations[0].inputs[0]].location.length, 2);
  EXPECT_THAT(RunInProcess(model, test.inputs).value(), ElementsAre(Values{1.5 - 40}));
}

TEST(GraphsTest, PlacesNarrowWeightsInsideALoop) {
  ListLoop test;
  const int32_t halves = test.main.Add(Const(Of(TensorType::kFloat16, {2}, {10, 100})));
  const int32_t factors = test.main.Apply("DEQUANTIZE", {halves}, Vector({0, 0}));
  std::swap(test.main.graph.nodes[0], test.main.graph.nodes[1]);
  test.main.graph.nodes[1].inputs[3] = factors;
  const SourceGraph graphs[] = {test.main.graph, test.condition.graph, test.body.graph};
  const ValidatedModel model = LowerModel(graphs).value().model;
  EXPECT_THAT(OperationsOf(model->main), ElementsAre(kWhile));
  EXPECT_THAT(RunInProcess(model, test.main.inputs).value(),
              ElementsAre(Values{10, 200, 10, 200, 10, 200}));
}

TEST(GraphsTest, RefusesShapesThatTheGraphCannotTake) {
  const TestGraph test = FlattenWithBatch();
  const std::pair<std::vector<Dimensions>, const char*> cases[] = {
      {{{1, 4, 3}}, "the graph cannot take input 0 as [1, 4, 3]: node 3 (RESHAPE)"},
      {{{-2, 2, 3}}, "has a dimension outside 0 to"},
      {{{1, 2, 3}, {1}}, "the model has 1 input, got 2 shapes"}};
  for (const auto& [shapes, message] : cases) {
    EXPECT_THAT(Text(test.Lower({.input_shapes = shapes}).status()), HasSubstr(message));
  }
}

TEST(GraphsTest, TakesHighRanksToGeneralOperations) {
  TestGraph test;  // A channel shuffle.
  const Data any = F32({1}, {});
  int32_t x = test.Add(F32({1, 2, 1, 4}, {1, 2, 3, 4, 5, 6, 7, 8}));
  x = test.Apply("RESHAPE", {x, test.Add(Ints({1, 2, 1, 2, 2}))}, any);
  x = test.Apply("TRANSPOSE", {x, test.Add(Ints({0, 1, 2, 4, 3}))}, any);
  x = test.Apply("ADD", {x, test.Add(Const(Vector({0, 10})))}, any);
  test.graph.outputs = {test.Apply("RESHAPE", {x, test.Add(Ints({1, 2, 1, 4}))}, any)};
  const ValidatedModel model = test.Lower().value().model;
  EXPECT_THAT(OperationsOf(model->main),
              ElementsAre(kReshape, General(kTranspose), General(kAdd), General(kReshape)));
  EXPECT_THAT(RunInProcess(model, test.inputs).value(),
              ElementsAre(Values{1, 13, 2, 14, 5, 17, 6, 18}));
}

TEST(GraphsTest, ImportsAtAnEmptyShapeIfItIsExact) {
  const ValidatedModel model = FlattenWithBatch()
                                   .Lower({.input_shapes = {{0, 2, 3}}, .shapes_are_exact = true})
                                   .value()
                                   .model;
  EXPECT_EQ(model.interface()->outputs[0].shape(), DeclaredShape::Exactly({0, 6}));
}

TEST(GraphsTest, EmitsOneOperationAndNnapisWhereItMeansTheSame) {
  const Data x = F32({2, 2}, {});
  const Data flags = Of(TensorType::kBool, {2, 2}, {});
  const Data ints = I32({2, 2}, {});
  const struct {
    const char* builtin;
    std::vector<Data> inputs;
    Data output;
    OperationType expected;
  } cases[] = {
      {"MUL", {x, Const(F32({}, {2}))}, x, kMul},
      {"MUL", {x, F32({}, {})}, x, General(kMul)},
      {"ADD", {I64({2}, {}), I64({2}, {})}, I64({2}, {}), General(kAdd)},
      {"DIV", {ints, ints}, ints, built_in::kTruncateDiv},
      {"PAD", {x, Const(I64({2, 2}, {0, 1, 1, 0}))}, x, kPad},
      {"GATHER", {x, Const(I64({1}, {1}))}, x, kGather},
      {"GATHER", {x, I64({1}, {})}, x, General(kGather)},
      {"SUM", {x, Ints({1})}, x, kReduceSum},
      {"SUM", {x, Ints({0, 1})}, F32({}, {}), General(kReduceSum)},
      {"MEAN", {ints, Ints({1})}, ints, General(kMean)},
      {"SELECT_V2", {flags, x, x}, x, kSelect},
      {"SELECT_V2", {flags, x, Const(F32({}, {0}))}, x, General(kSelect)},
      {"BATCH_MATMUL", {F32({3, 2, 2}, {}), F32({3, 2, 2}, {})}, x, kBatchMatmul},
      {"BATCH_MATMUL", {F32({3, 2, 2}, {}), F32({1, 2, 2}, {})}, x, General(kBatchMatmul)},
      {"CAST", {flags}, x, General(kCast)},
      {"CEIL", {x}, x, built_in::kCeil},
      {"L2_NORMALIZATION", {x}, x, General(kL2Normalization)},
  };
  for (const auto& [builtin, inputs, output, expected] : cases) {
    TestGraph test;
    Shape from;
    for (const Data& input : inputs) from.push_back(test.Add(input));
    test.graph.outputs = {test.Apply(builtin, from, output)};
    const absl::StatusOr<LoadedModel> loaded = test.Lower();
    ASSERT_TRUE(loaded.ok()) << loaded.status();
    EXPECT_THAT(OperationsOf(loaded->model->main), ElementsAre(expected)) << builtin;
  }
}

TEST(GraphsTest, FoldsInt64Exactly) {
  TestGraph test;  // (2^60 + 3) mod 4 is 3, and in doubles it would be 0.
  const Data scalar = I64({}, {});
  const int32_t x = test.Add(F32({6}, {}));
  int32_t size = test.Add(Const(I64({1}, {0x1p60})));
  size = test.Apply("ADD", {size, test.Add(Const(I64({}, {3})))}, scalar);
  size = test.Apply("FLOOR_MOD", {size, test.Add(Const(I64({}, {4})))}, scalar);
  test.graph.outputs = {test.Apply("TILE", {x, size}, F32({1}, {}))};
  const ValidatedModel model = test.Lower().value().model;
  EXPECT_THAT(OperationsOf(model->main), ElementsAre(kTile));
  EXPECT_THAT(model.interface()->outputs[0].dimensions, ElementsAre(18));
}

}  // namespace
}  // namespace nnhal::tflite
