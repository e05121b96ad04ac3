// Help for the cases of operations that move elements, and so do the same in every type.
#pragma once

#include <string_view>

#include "tests/vts/cases/families.h"

namespace nnhal::vts {

// A float32 tensor that holds 1, 2, 3 and so on.
Value Counting(const Dimensions& shape);

// A constant TENSOR_INT32 with a row of two for each axis.
Value Paddings(const Numbers& sizes);

// An answer written in float32, with whole numbers from -10 to 100, in each type that the operation
// takes. For a built-in one they are from 0 to 63, which all its types hold. If it has a layout, it
// is written in NHWC and added in NCHW too.
void AnswerInEachType(CaseList& cases, OperationType type, std::string_view name,
                      const Values& inputs, const Values& outputs);

// An answer in which the inputs that have a dimension of 0 are empty. NNAPI's requests cannot say
// that, so a SLICE makes them.
void AnswerWithEmptyInputs(CaseList& cases, OperationType type, const Values& inputs,
                           const Values& outputs);

// A tensor of any type that the operation takes.
Value RandomInput(Random& random, OperationType type, const Dimensions& shape);

// The shape of an image in either layout.
Dimensions InLayout(const Dimensions& nhwc, bool nchw);

}  // namespace nnhal::vts
