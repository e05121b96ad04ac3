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
OperationFamily BitOperations();
OperationFamily ComparisonOperations();
OperationFamily ControlFlowOperations();
OperationFamily ConversionOperations();
OperationFamily ConvolutionOperations();
OperationFamily DetectionOperations();
OperationFamily FourierOperations();
OperationFamily IndexingOperations();
OperationFamily LookupOperations();
OperationFamily LstmOperations();
OperationFamily MatrixOperations();
OperationFamily NormalizationOperations();
OperationFamily PaddingOperations();
OperationFamily PoolingOperations();
OperationFamily PositionOperations();
OperationFamily RandomOperations();
OperationFamily RearrangementOperations();
OperationFamily RecurrentOperations();
OperationFamily ReductionOperations();
OperationFamily RegionOperations();
OperationFamily ReshapingOperations();
OperationFamily ResizingOperations();

// The general operations behind NNAPI's. `nnapi` starts with those, in order of code.
OperationFamily GeneralForms(const OperationFamily& nnapi);

inline constexpr OperationFamily (*kOperationFamilies[])() = {
    ActivationOperations, ArithmeticOperations,  AttentionOperations,     BitOperations,
    ComparisonOperations, ControlFlowOperations, ConversionOperations,    ConvolutionOperations,
    DetectionOperations,  FourierOperations,     IndexingOperations,      LookupOperations,
    LstmOperations,       MatrixOperations,      NormalizationOperations, PaddingOperations,
    PoolingOperations,    PositionOperations,    RandomOperations,        RearrangementOperations,
    RecurrentOperations,  ReductionOperations,   RegionOperations,        ReshapingOperations,
    ResizingOperations,
};

}  // namespace nnhal
