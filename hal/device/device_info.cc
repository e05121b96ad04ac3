#include "hal/device/device_info.h"

#include <cfloat>
#include <ostream>

namespace nnhal {

std::ostream& operator<<(std::ostream& stream, DeviceType type) {
  switch (type) {
    case DeviceType::kCpu:
      return stream << "CPU";
    case DeviceType::kGpu:
      return stream << "GPU";
    case DeviceType::kAccelerator:
      return stream << "ACCELERATOR";
    case DeviceType::kOther:
      break;
  }
  return stream << "OTHER";
}

Capabilities Capabilities::Uniform(Performance performance) {
  Capabilities capabilities = {performance, performance, performance, performance};
  for (int code = 0; code < kCoreOperandTypeCount; ++code) {
    const auto type = static_cast<OperandType>(code);
    if (type != OperandType::kSubgraph) capabilities.operands.push_back({type, performance});
  }
  return capabilities;
}

Performance Capabilities::For(OperandType type) const {
  if (IsBuiltIn(type)) {
    type = IsFloat(ElementTypeOf(type)) ? OperandType::kTensorFloat32 : OperandType::kTensorInt32;
  }
  for (const OperandPerformance& entry : operands) {
    if (entry.type == type) return entry.performance;
  }
  return {FLT_MAX, FLT_MAX};
}

}  // namespace nnhal
