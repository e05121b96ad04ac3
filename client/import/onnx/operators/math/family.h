// The rules of each file in this folder.
#pragma once

#include <span>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

std::span<const OperatorRule> ActivationRules();
std::span<const OperatorRule> ArithmeticRules();
std::span<const OperatorRule> EinsumRules();
std::span<const OperatorRule> FunctionRules();
std::span<const OperatorRule> IterationRules();
std::span<const OperatorRule> LogicRules();
std::span<const OperatorRule> ProductRules();
std::span<const OperatorRule> RandomRules();
std::span<const OperatorRule> RankingRules();
std::span<const OperatorRule> ReductionRules();
std::span<const OperatorRule> SignalRules();

}  // namespace nnhal::onnx
