// Shows and saves what a model returned.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/array.h"
#include "client/cli/labels/class_names.h"
#include "client/loaded_model.h"

namespace nnhal::cli {

// `text` itself if it is safe to send to a terminal, and otherwise quoted with escapes.
std::string Printable(std::string_view text);

// "uint8 [1, 224, 224, 3] (scale 0.5, zero point 128)", with ? for what is known only at run time.
std::string DeclarationText(const OperandInfo& info);

// One stored value. An integer has all its digits, and a float at most `digits`.
std::string ElementText(ElementType type, const std::byte* data, int64_t index, int digits);

// `output 0 "name": `, followed by the above.
std::string OperandHeading(std::string_view role, size_t index, const OperandInfo& info,
                           const SourceOperand& source);

// Lines that give the `top` best classes of each output that holds scores, a detector's findings,
// and a summary of any other output. Values are real numbers, not stored ones.
std::string ResultsText(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                        const ClassNames& names, int64_t top);

// Writes output_0.npy and so on. Creates `folder` if need be.
absl::Status SaveOutputs(std::span<const Array> outputs, std::span<const SourceOperand> sources,
                         const std::string& folder);

}  // namespace nnhal::cli
