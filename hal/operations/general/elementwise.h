// Table entries for operations that compute each element by itself.
#pragma once

#include <string_view>
#include <utility>

#include "hal/operations/resolver.h"

namespace nnhal {

// A resolve function for operations whose first two inputs broadcast to the output's shape.
inline absl::Status ResolveBroadcast(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape,
                         resolver.sizes().Broadcast(resolver.inputs()[0].info->dimensions,
                                                    resolver.inputs()[1].info->dimensions));
  resolver.SetOutputShape(std::move(shape));
  return absl::OkStatus();
}

// An operation from "input" to an output of the same shape. The input may have the output's ranks.
inline OperationSpec UnaryOperation(OperationType type, std::string_view name, Op op,
                                    TypeTable types, const Port& output = Data("output"),
                                    decltype(OperationSpec::check) check = nullptr) {
  return {.type = type,
          .name = name,
          .op = op,
          .types = std::move(types),
          .signatures = {{{Data("input").Rank(output.min_rank, output.max_rank)}, {output}}},
          .check = check,
          .resolve = KeepShape,
          .takes_open_sizes = true};
}

// An operation on two tensors of one type, which broadcast.
inline OperationSpec BinaryOperation(OperationType type, std::string_view name, Op op,
                                     TypeTable types, const Port& output = Data("output")) {
  return {.type = type,
          .name = name,
          .op = op,
          .types = std::move(types),
          .signatures = {{{Data("a"), Data("b")}, {output}}},
          .resolve = ResolveBroadcast,
          .takes_open_sizes = true};
}

}  // namespace nnhal
