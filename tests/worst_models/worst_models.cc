#include "tests/worst_models/worst_models.h"

#include <utility>

#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {

std::vector<WorstModel> WorstModels() {
  Catalogue catalogue;
  for (const auto add : kFamilies) add(catalogue);
  return std::move(catalogue).Finish();
}

Request RequestFor(const ModelInterface& model, std::shared_ptr<const Memory> zeros,
                   std::shared_ptr<const Memory> results) {
  Request request = {.pools = {std::move(zeros), std::move(results)}};
  for (const InterfaceOperand& input : model.inputs) {
    request.inputs.push_back({.location = {.length = input.byte_size()}});
  }
  int64_t offset = 0;
  for (const InterfaceOperand& output : model.outputs) {
    const int64_t length = IsFullyKnown(output) ? output.byte_size() : kPreferredAlignment;
    request.outputs.push_back({.location = {.pool_index = 1, .offset = offset, .length = length}});
    offset += RoundUp(length, kPreferredAlignment);
  }
  return request;
}

}  // namespace nnhal::worst
