// Cases that follow from another one. Each adds a word to the name, and gives nothing if it would
// change nothing.
#pragma once

#include <optional>
#include <span>

#include "tests/vts/harness/test_case.h"

namespace nnhal::vts {

// Every float32 tensor and scalar as float16.
std::optional<TestCase> Float16Twin(TestCase test);

// Every TENSOR_QUANT8_ASYMM as TENSOR_QUANT8_ASYMM_SIGNED, with the same real values.
std::optional<TestCase> SignedTwin(TestCase test);

// For one operation in NHWC, whose first BOOL is its layout: that flag set, and the inputs at
// `images` and each output of rank 4 transposed.
std::optional<TestCase> NchwTwin(TestCase test, std::span<const int> images);

// Every constant of the main subgraph, scalars too, given at run time. Compressed weights stay.
std::optional<TestCase> WithConstantsAsInputs(TestCase test);

// Every input but the first as a constant, and every constant tensor in a pool.
std::optional<TestCase> WithInputsAsConstants(TestCase test);

}  // namespace nnhal::vts
