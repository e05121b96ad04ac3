// The families that make up the operation table. Each is defined in the file of its name, and
// declares its kernels' parameters in the header of that name.
#pragma once

#include <vector>

#include "hal/operations/spec.h"

namespace nnhal {

using OperationFamily = std::vector<OperationSpec>;

OperationFamily ActivationOperations();
OperationFamily ArithmeticOperations();
OperationFamily AttentionOperations();
OperationFamily ComparisonOperations();
OperationFamily ControlFlowOperations();
OperationFamily ConversionOperations();
OperationFamily ConvolutionOperations();
OperationFamily DetectionOperations();
OperationFamily IndexingOperations();
OperationFamily LookupOperations();
OperationFamily LstmOperations();
OperationFamily MatrixOperations();
OperationFamily NormalizationOperations();
OperationFamily PaddingOperations();
OperationFamily PoolingOperations();
OperationFamily PositionOperations();
OperationFamily RearrangementOperations();
OperationFamily RecurrentOperations();
OperationFamily ReductionOperations();
OperationFamily RegionOperations();
OperationFamily ReshapingOperations();
OperationFamily ResizingOperations();

// The general operations behind NNAPI's. `nnapi` starts with those, in order of code.
OperationFamily GeneralForms(const OperationFamily& nnapi);

inline constexpr OperationFamily (*kOperationFamilies[])() = {
    ActivationOperations,    ArithmeticOperations, AttentionOperations,   ComparisonOperations,
    ControlFlowOperations,   ConversionOperations, ConvolutionOperations, DetectionOperations,
    IndexingOperations,      LookupOperations,     LstmOperations,        MatrixOperations,
    NormalizationOperations, PaddingOperations,    PoolingOperations,     PositionOperations,
    RearrangementOperations, RecurrentOperations,  ReductionOperations,   RegionOperations,
    ReshapingOperations,     ResizingOperations,
};

}  // namespace nnhal
