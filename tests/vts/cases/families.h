// The built-in cases, in a file for each family of the operation table. harness/case_list.h says
// how to write one.
#pragma once

#include "tests/vts/harness/case_list.h"

namespace nnhal::vts {

// Cases name operations and operand types without their enumerations.
using enum OperandType;
using enum OperationType;

void AddActivationCases(CaseList& cases);
void AddArithmeticCases(CaseList& cases);
void AddBitCases(CaseList& cases);
void AddBuiltInCases(CaseList& cases);
void AddComparisonCases(CaseList& cases);
void AddControlFlowCases(CaseList& cases);
void AddConversionCases(CaseList& cases);
void AddConvolutionCases(CaseList& cases);
void AddDetectionCases(CaseList& cases);
void AddFourierCases(CaseList& cases);
void AddGeneralConversionCases(CaseList& cases);
void AddGeneralElementwiseCases(CaseList& cases);
void AddGeneralLayerCases(CaseList& cases);
void AddGeneralMoveCases(CaseList& cases);
void AddGeneralReductionCases(CaseList& cases);
void AddGraphCases(CaseList& cases);
void AddIndexingCases(CaseList& cases);
void AddLookupCases(CaseList& cases);
void AddLstmCases(CaseList& cases);
void AddMatrixCases(CaseList& cases);
void AddNormalizationCases(CaseList& cases);
void AddPaddingCases(CaseList& cases);
void AddPoolingCases(CaseList& cases);
void AddRandomCases(CaseList& cases);
void AddRearrangementCases(CaseList& cases);
void AddRecurrentCases(CaseList& cases);
void AddReductionCases(CaseList& cases);
void AddRegionCases(CaseList& cases);
void AddReshapingCases(CaseList& cases);
void AddResizingCases(CaseList& cases);

struct CaseFamily {
  const char* name;
  void (*add)(CaseList&);
};

inline constexpr CaseFamily kCaseFamilies[] = {
    {"activations", AddActivationCases},
    {"arithmetic", AddArithmeticCases},
    {"bits", AddBitCases},
    {"built_in", AddBuiltInCases},
    {"comparison", AddComparisonCases},
    {"control_flow", AddControlFlowCases},
    {"conversion", AddConversionCases},
    {"convolution", AddConvolutionCases},
    {"detection", AddDetectionCases},
    {"fourier", AddFourierCases},
    {"general_conversion", AddGeneralConversionCases},
    {"general_elementwise", AddGeneralElementwiseCases},
    {"general_layers", AddGeneralLayerCases},
    {"general_moves", AddGeneralMoveCases},
    {"general_reduction", AddGeneralReductionCases},
    {"graphs", AddGraphCases},
    {"indexing", AddIndexingCases},
    {"lookup", AddLookupCases},
    {"lstm", AddLstmCases},
    {"matrix", AddMatrixCases},
    {"normalization", AddNormalizationCases},
    {"padding", AddPaddingCases},
    {"pooling", AddPoolingCases},
    {"random", AddRandomCases},
    {"rearrangement", AddRearrangementCases},
    {"recurrent", AddRecurrentCases},
    {"reduction", AddReductionCases},
    {"regions", AddRegionCases},
    {"reshaping", AddReshapingCases},
    {"resizing", AddResizingCases},
};

inline CaseList AllBuiltInCases() {
  CaseList cases;
  for (const CaseFamily& family : kCaseFamilies) family.add(cases);
  return cases;
}

}  // namespace nnhal::vts
