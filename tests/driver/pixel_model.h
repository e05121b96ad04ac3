#pragma once

#include "client/extensions.h"
#include "client/model_builder.h"
#include "tests/driver/extended_backend.h"

namespace nnhal {

// One operation of ExtendedBackend's extension, as `device` describes that.
inline ValidatedModel PixelModel(const DeviceInfo& device, uint16_t operation, Dimensions shape) {
  const OperandInfo pixels =
      ExtensionOperand(device.extensions.at(0), ExtendedBackend::kPixels, std::move(shape)).value();
  const OperationType type{ExtensionCodeFor(ExtendedBackend::kExtension, operation).value()};
  ModelBuilder builder;
  builder.Output(builder.Apply(type, {builder.Input(pixels)}, pixels));
  return builder.Build().value();
}

}  // namespace nnhal
