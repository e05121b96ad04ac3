// The rules of each file in this folder.
#pragma once

#include <span>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

std::span<const OperatorRule> BlockWeightRules();
std::span<const OperatorRule> DynamicLayerRules();
std::span<const OperatorRule> GgufRules();
std::span<const OperatorRule> PackingRules();
std::span<const OperatorRule> QuantizerRules();
std::span<const OperatorRule> StaticLayerRules();

}  // namespace nnhal::onnx
