#include "hal/operations/general/quantization_rules.h"

#include <cmath>

#include "hal/base/status.h"

namespace nnhal {

absl::Status CheckBiasScale(const Arguments& arguments, std::string_view input,
                            std::string_view weights, std::string_view bias) {
  if (!IsQuantized(arguments.Input(input).type)) return absl::OkStatus();
  const double expected = double{arguments.Input(input).scale} * arguments.Input(weights).scale;
  const double scale = arguments.Input(bias).scale;
  // Converters round the product, and people print it with six digits.
  constexpr double kTolerance = 1e-5;
  if (std::abs(scale - expected) <= kTolerance * expected) return absl::OkStatus();
  return InvalidArgument(bias, " must have scale ", expected, ", got ", scale);
}

absl::Status CheckOutputQuantization(const Arguments& arguments, float scale,
                                     int32_t unsigned_zero_point) {
  const OperandInfo& output = arguments.Output();
  if (!IsQuantized(output.type)) return absl::OkStatus();
  const bool is_signed = output.type == OperandType::kTensorQuant8AsymmSigned;
  const int32_t zero_point = unsigned_zero_point - (is_signed ? 128 : 0);
  if (output.scale == scale && output.zero_point == zero_point) return absl::OkStatus();
  return InvalidArgument("output must have scale ", scale, " and zero point ", zero_point, ", got ",
                         output);
}

}  // namespace nnhal
