// The passes and the memory planner, on graphs written out by hand.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "driver/compile/memory_planner.h"
#include "driver/passes/passes.h"

namespace nnhal::driver {
namespace {

using testing::ElementsAre;
using enum OperationType;

// Node i reads tensor i and writes tensor i + 1. Each tensor takes 64 bytes.
Graph Chain(const std::vector<OperationType>& types) {
  const auto last = static_cast<TensorId>(types.size());
  Graph graph = {std::vector<Tensor>(last + 1, {Float32Tensor({16})}), {}, {0}, {last}};
  for (TensorId i = 0; i < last; ++i) {
    graph.nodes.push_back(
        {.type = types[i], .inputs = {i}, .outputs = {i + 1}, .source_operations = {i}});
  }
  return graph;
}

// A RESHAPE asks to be a view of its input.
std::vector<CommandInfo> CommandsOf(const Graph& graph) {
  std::vector<CommandInfo> commands;
  for (const Node& node : graph.nodes) {
    commands.push_back({.reads = node.inputs, .writes = node.outputs});
    if (node.type == kReshape) commands.back().aliases = {{node.outputs[0], node.inputs[0]}};
  }
  return commands;
}

TEST(FuseActivationsTest, TheFusedNodeRemembersBothOperations) {
  Graph graph = Chain({kAveragePool2d, kRelu6, kRelu1});
  FuseActivations(graph);
  ASSERT_EQ(graph.nodes.size(), 2U);
  EXPECT_EQ(graph.nodes[0].activation, Activation::kRelu6);
  EXPECT_THAT(graph.nodes[0].outputs, ElementsAre(2));
  EXPECT_THAT(graph.nodes[0].source_operations, ElementsAre(0, 1));
  EXPECT_EQ(graph.nodes[1].type, kRelu1);
}

TEST(FuseActivationsTest, LeavesWhatWouldChangeAResult) {
  Graph read_twice = Chain({kAdd, kRelu});
  read_twice.outputs.push_back(1);
  Graph recurrent = Chain({kUnidirectionalSequenceRnn, kRelu});
  Graph requantized = Chain({kAdd, kRelu});
  requantized.tensors[1] = {Uint8Tensor({16}, 1, 0)};
  requantized.tensors[2] = {Uint8Tensor({16}, 2, 0)};
  for (Graph* graph : {&read_twice, &recurrent, &requantized}) {
    FuseActivations(*graph);
    EXPECT_EQ(graph->nodes.size(), 2U);
  }
}

TEST(MemoryPlannerTest, ReusesTheArenaOnlyIfAsked) {
  const Graph graph = Chain(std::vector(11, kNeg));
  const MemoryPlan plan = PlanMemory(graph, CommandsOf(graph), /*reuse=*/true);
  EXPECT_EQ(plan.arena_bytes, 2 * 64);
  EXPECT_EQ(plan.tensors.front(), (Address{1, 0}));
  EXPECT_EQ(plan.tensors.back(), (Address{2, 0}));
  EXPECT_EQ(PlanMemory(graph, CommandsOf(graph), /*reuse=*/false).arena_bytes, 10 * 64);
}

TEST(MemoryPlannerTest, ScratchOverlapsNothingOfItsCommand) {
  const Graph graph = Chain({kNeg, kNeg, kNeg});
  std::vector<CommandInfo> commands = CommandsOf(graph);
  commands[1].scratch_bytes = 64;
  const MemoryPlan plan = PlanMemory(graph, commands, true);
  EXPECT_THAT((std::vector{plan.tensors[1].offset, plan.tensors[2].offset, plan.scratch[1].offset}),
              testing::UnorderedElementsAre(0, 64, 128));
}

TEST(MemoryPlannerTest, ViewsOfTheInputAndOutputNeedNoArena) {
  const Graph graph = Chain({kReshape, kNeg, kReshape, kReshape});
  const MemoryPlan plan = PlanMemory(graph, CommandsOf(graph), true);
  EXPECT_THAT(plan.tensors,
              ElementsAre(Address{1}, Address{1}, Address{2}, Address{2}, Address{2}));
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(MemoryPlannerTest, AViewKeepsItsBaseAlive) {
  const Graph graph = Chain({kNeg, kReshape, kNeg, kNeg});
  const MemoryPlan plan = PlanMemory(graph, CommandsOf(graph), true);
  EXPECT_EQ(plan.tensors[1], plan.tensors[2]);
  EXPECT_NE(plan.tensors[2], plan.tensors[3]);
}

TEST(MemoryPlannerTest, TwoSlotsAreNeverJoined) {
  const Graph graph = Chain({kReshape});
  EXPECT_THAT(PlanMemory(graph, CommandsOf(graph), true).tensors,
              ElementsAre(Address{1}, Address{2}));
}

TEST(MemoryPlannerTest, APartLiesInOnlyOneWhole) {
  Graph graph = Chain({kNeg, kConcatenation});
  graph.tensors[2] = {Float32Tensor({32})};
  std::vector<CommandInfo> commands = CommandsOf(graph);
  commands[1].aliases = {{1, 2, 64}, {1, 2, 0}};
  EXPECT_EQ(PlanMemory(graph, commands, true).tensors[1], (Address{2, 64}));
}

}  // namespace
}  // namespace nnhal::driver
