#include "client/plan/partition.h"

#include <algorithm>
#include <numeric>

namespace nnhal::plan {
namespace {

constexpr int32_t kNone = -1;

// The operations that read each operand, once for each use.
class Readers {
 public:
  explicit Readers(const Subgraph& subgraph) : starts_(subgraph.operands.size() + 1) {
    for (const Operation& operation : subgraph.operations) {
      for (const int32_t operand : operation.inputs) ++starts_[operand];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    readers_.resize(starts_.back());
    for (auto index = static_cast<int32_t>(subgraph.operations.size()); index-- > 0;) {
      for (const int32_t operand : subgraph.operations[index].inputs) {
        readers_[--starts_[operand]] = index;
      }
    }
  }

  std::span<const int32_t> Of(int32_t operand) const {
    return std::span(readers_).subspan(starts_[operand], starts_[operand + 1] - starts_[operand]);
  }

 private:
  std::vector<int32_t> starts_;
  std::vector<int32_t> readers_;
};

std::vector<StepOutline> OrderOperations(const Subgraph& subgraph, std::span<const Place> places,
                                         int device_count, const Bundles& bundles) {
  const Readers readers(subgraph);
  // A bundle goes by its first operation.
  const auto for_each_reading_bundle = [&](int32_t writer, const auto& visit) {
    for (const int32_t operand : subgraph.operations[writer].outputs) {
      for (const int32_t reader : readers.Of(operand)) {
        if (bundles.First(reader) != bundles.First(writer)) visit(bundles.First(reader));
      }
    }
  };
  std::vector<int32_t> unwritten_inputs(places.size());
  for (int32_t index = 0; index < std::ssize(places); ++index) {
    if (places[index] == kWithReaders) continue;
    for_each_reading_bundle(index, [&](int32_t first) { ++unwritten_inputs[first]; });
  }
  std::vector<std::vector<int32_t>> queues(device_count + 1);  // In the order that they are taken.
  const auto enqueue = [&](int32_t first) {
    auto& queue = queues[places[first] == kInterpreted ? 0 : device_count - places[first]];
    for (int32_t i = first; i != Bundles::kEnd; i = bundles.Next(i)) queue.push_back(i);
  };
  for (int32_t index = 0; index < std::ssize(places); ++index) {
    if (places[index] == kWithReaders || bundles.First(index) != index) continue;
    if (unwritten_inputs[index] == 0) enqueue(index);
  }

  std::vector<StepOutline> steps;
  while (true) {
    const auto queue = std::ranges::find_if_not(queues, &std::vector<int32_t>::empty);
    if (queue == queues.end()) return steps;
    for (size_t next = 0; next < queue->size(); ++next) {
      const int32_t index = (*queue)[next];
      if (next == 0 || places[index] == kInterpreted) steps.push_back({places[index]});
      steps.back().operations.push_back(index);
      for_each_reading_bundle(index, [&](int32_t first) {
        if (--unwritten_inputs[first] == 0) enqueue(first);
      });
    }
    queue->clear();
  }
}

void FindBoundaries(const Subgraph& subgraph, std::vector<StepOutline>& steps) {
  std::vector<int32_t> writer(subgraph.operands.size(), kNone);
  std::vector<int32_t> last_reader(subgraph.operands.size(), kNone);
  const auto lifetime = [&](int32_t operand) { return subgraph.operands[operand].lifetime; };
  for (int32_t step = 0; step < std::ssize(steps); ++step) {
    for (const int32_t index : steps[step].operations) {
      for (const int32_t operand : subgraph.operations[index].inputs) {
        const bool comes_from_outside = lifetime(operand) == OperandLifetime::kSubgraphInput ||
                                        (writer[operand] != kNone && writer[operand] != step);
        if (!comes_from_outside || last_reader[operand] == step) continue;
        last_reader[operand] = step;
        steps[step].inputs.push_back(operand);
      }
      for (const int32_t operand : subgraph.operations[index].outputs) {
        writer[operand] = step;
        if (lifetime(operand) == OperandLifetime::kSubgraphOutput) {
          steps[step].outputs.push_back(operand);
        }
      }
    }
    std::ranges::stable_sort(steps[step].inputs, {}, [&](int32_t operand) {
      if (lifetime(operand) == OperandLifetime::kSubgraphInput) return 0;
      return lifetime(operand) == OperandLifetime::kTemporaryVariable ? 1 : 2;
    });
  }
  for (int32_t operand = 0; operand < std::ssize(writer); ++operand) {
    if (writer[operand] == kNone || lifetime(operand) != OperandLifetime::kTemporaryVariable) {
      continue;
    }
    // The subgraphs of an interpreted operation write all its results, read or not.
    StepOutline& step = steps[writer[operand]];
    if (last_reader[operand] != kNone || step.place == kInterpreted)
      step.outputs.push_back(operand);
  }
}

}  // namespace

std::vector<StepOutline> FormSteps(const Subgraph& subgraph, std::span<const Place> places,
                                   int device_count, const Bundles& bundles) {
  std::vector<StepOutline> steps = OrderOperations(subgraph, places, device_count, bundles);
  FindBoundaries(subgraph, steps);
  return steps;
}

}  // namespace nnhal::plan
