// The LSTM, for the operators that store its weights in another form.
#pragma once

#include <string_view>

#include "client/import/onnx/operators/operators.h"

namespace nnhal::onnx {

inline constexpr std::string_view kLstmAttributes =
    "activation_alpha activation_beta activations clip direction hidden_size input_forget layout";

// Floats take the place of inputs 1 and 2: `w` is [directions, 4 * units, input size] and `r` is
// [directions, 4 * units, units]. It reads inputs 0 and 3 to 7, and yields all outputs.
Result LowerLstm(NodeLowering& node, OperandId w, OperandId r);

}  // namespace nnhal::onnx
