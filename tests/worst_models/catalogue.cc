#include "tests/worst_models/catalogue.h"

#include <utility>

#include "hal/operations/table.h"

namespace nnhal::worst {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

// With this and the lowest zero point, int8 suits the results of SOFTMAX and LOGISTIC too.
constexpr float kScale = 0x1p-8F;

}  // namespace

OperandInfo Sketch::Info(const Dimensions& shape, OperandType element) {
  const OperandInfo info = {.type = element,
                            .scale = IsQuantized(element) ? kScale : 0,
                            .zero_point = element == kQS8 ? INT8_MIN : 0};
  return info.WithExactShape(shape);
}

OperandId Sketch::In(const Dimensions& shape, OperandType element) {
  return builder.Input(Info(shape, element));
}

OperandId Sketch::Weights(const OperandInfo& info) {
  constexpr int64_t kMostConstantBytes = 256 << 10;
  if (info.byte_size() > kMostConstantBytes) return builder.Input(info);
  return builder.Constant(info, std::vector<uint8_t>(info.byte_size()));
}

OperandId Sketch::Weights(const Dimensions& shape) {
  OperandInfo info = Info(shape, real);
  info.zero_point = 0;
  return Weights(info);
}

OperandId Sketch::Bias(int64_t size) {
  return Weights(IsQuantized(real) ? Int32Tensor({size}, kScale * kScale) : Info({size}, real));
}

void Sketch::Apply(const std::vector<OperandOrScalar>& inputs, size_t outputs) {
  Apply(inputs, std::vector<std::optional<OperandInfo>>(outputs));
}

void Sketch::Apply(const std::vector<OperandOrScalar>& inputs,
                   std::vector<std::optional<OperandInfo>> outputs) {
  for (const OperandId result : builder.ApplyMany(type, inputs, std::move(outputs))) {
    builder.Output(result);
  }
}

void Catalogue::Add(const Types& types, std::string_view variant, const Draw& draw) {
  for (const OperationType type : types) {
    AddOne(type, kF32, variant, draw);
    if (IsExtension(type) || FindOperation(built_in::General(type)) == nullptr) continue;
    AddOne(built_in::General(type), kF16, variant, draw);
  }
}

void Catalogue::AddWithInt8(const Types& types, std::string_view variant, const Draw& draw) {
  Add(types, variant, draw);
  for (const OperationType type : types) AddOne(type, kQS8, Text(variant, "_int8"), draw);
}

void Catalogue::AddOne(OperationType type, OperandType real, std::string_view variant,
                       const Draw& draw) {
  const auto build = [=](int32_t side) {
    Sketch sketch(type, real, side);
    draw(sketch);
    sketch.In({1});  // A model needs an input, and FILL and RANGE have none of their own.
    return sketch.builder.Build();
  };
  const char* prefix = built_in::InNnapi(type) != type ? "GENERAL_" : "";
  models_.push_back({Text(prefix, type, "/", variant), type, build});
}

}  // namespace nnhal::worst
