// Rewrites of a Graph that several backends want.
#pragma once

#include "hal/backend.h"
#include "hal/graph/graph.h"

namespace nnhal::driver {

// Folds each RELU, RELU1 and RELU6 into the node before it, where nothing else reads that node.
void FuseActivations(Graph& graph);

// Drops the nodes that no output depends on.
void RemoveDeadNodes(Graph& graph);

// Runs those of the above that a backend has asked for.
void Optimize(Graph& graph, const Optimizations& wanted);

}  // namespace nnhal::driver
