#include "client/integrations/nnapi/execution_order.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

#include "hal/base/status.h"

namespace nnhal::nnapi {

absl::StatusOr<std::vector<int32_t>> SortIntoExecutionOrder(Subgraph& subgraph) {
  std::vector<Operation>& operations = subgraph.operations;
  std::vector<bool> is_written(subgraph.operands.size());
  for (const Operation& operation : operations) {
    for (const int32_t output : operation.outputs) is_written[output] = true;
  }

  std::vector<std::vector<int32_t>> readers(subgraph.operands.size());
  std::vector<int32_t> inputs_missing(operations.size());
  std::priority_queue<int32_t, std::vector<int32_t>, std::greater<>> ready;
  for (int32_t i = 0; i < std::ssize(operations); ++i) {
    for (const int32_t input : operations[i].inputs) {
      if (!is_written[input]) continue;
      readers[input].push_back(i);
      ++inputs_missing[i];
    }
    if (inputs_missing[i] == 0) ready.push(i);
  }

  std::vector<int32_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int32_t output : operations[order.back()].outputs) {
      // Taken, so that a second writer, which the validator will refuse, does not count again.
      for (const int32_t reader : std::exchange(readers[output], {})) {
        if (--inputs_missing[reader] == 0) ready.push(reader);
      }
    }
  }
  if (order.size() < operations.size()) {
    const auto stuck =
        std::ranges::find_if(inputs_missing, [](int32_t count) { return count > 0; });
    return InvalidArgument(OperationLabel(subgraph, stuck - inputs_missing.begin()),
                           " depends on a cycle of operations");
  }

  std::vector<Operation> sorted;
  sorted.reserve(order.size());
  for (const int32_t index : order) sorted.push_back(std::move(operations[index]));
  operations = std::move(sorted);
  return order;
}

}  // namespace nnhal::nnapi
