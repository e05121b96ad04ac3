#include "driver/compile/memory_planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace nnhal::driver {
namespace {

using testing::ElementsAre;
using enum Op;

// Node i reads tensor i and writes tensor i + 1. Each tensor takes 64 bytes.
Graph Chain(const std::vector<Op>& types) {
  const auto last = static_cast<TensorId>(types.size());
  Graph graph = {std::vector<Tensor>(last + 1, {{ElementType::kFloat32, {16}}}), {}, {0}, {last}};
  for (TensorId i = 0; i < last; ++i) {
    graph.nodes.push_back(
        {.op = types[i], .inputs = {i}, .outputs = {i + 1}, .source_operations = {i}});
  }
  return graph;
}

// A RESHAPE asks to be a view of its input.
std::vector<CommandInfo> CommandsOf(const Graph& graph) {
  std::vector<CommandInfo> commands;
  for (const Node& node : graph.nodes) {
    commands.push_back({.reads = node.inputs, .writes = node.outputs});
    if (node.op == kReshape) commands.back().aliases = {{node.outputs[0], node.inputs[0]}};
  }
  return commands;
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
  Graph graph = Chain({kNeg, kConcat});
  graph.tensors[2] = {{ElementType::kFloat32, {32}}};
  std::vector<CommandInfo> commands = CommandsOf(graph);
  commands[1].aliases = {{1, 2, 64}, {1, 2, 0}};
  EXPECT_EQ(PlanMemory(graph, commands, true).tensors[1], (Address{2, 64}));
}

}  // namespace
}  // namespace nnhal::driver
