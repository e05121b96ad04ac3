// A graph as text, for `nnhal explain --graph` and for the tests of the passes.
//
//   t0: f32[batch, 8] = input
//   t1: f32[batch, 1] = reduce t0 kind=mean axes=[1]
//   t2: f32[batch, 8] = mul t0, 0.5 activation=relu
//   output t1, t2
//
// Tensors are numbered as they appear. A float constant with one element is written as its value,
// and an omitted input as _.
#pragma once

#include <string>

#include "hal/graph/graph.h"

namespace nnhal::driver {

std::string GraphText(const Graph& graph);

}  // namespace nnhal::driver
