// A model that came from a file, with what the file said that an NNAPI model cannot.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hal/validation/validated_model.h"

namespace nnhal {

enum class ElementType {
  kFloat64,
  kFloat32,
  kFloat16,
  kInt64,
  kInt32,
  kUint32,
  kInt16,
  kUint16,
  kInt8,
  kUint8,
  kBool,
};

// How the elements of an operand type are stored. Those of an extension are plain bytes.
inline ElementType ElementTypeOf(OperandType type) {
  constexpr std::pair<Storage, ElementType> kTypes[] = {
      {Storage::kFloat32, ElementType::kFloat32}, {Storage::kFloat16, ElementType::kFloat16},
      {Storage::kInt32, ElementType::kInt32},     {Storage::kUint32, ElementType::kUint32},
      {Storage::kInt16, ElementType::kInt16},     {Storage::kUint16, ElementType::kUint16},
      {Storage::kInt8, ElementType::kInt8},       {Storage::kBool, ElementType::kBool},
  };
  for (const auto& [storage, element] : kTypes) {
    if (storage == StorageOf(type)) return element;
  }
  return ElementType::kUint8;
}

// An input or output as its source knows it. NNAPI has no int64 and no tensor of rank 0, so the
// model holds the one as TENSOR_INT32, and gives the other the shape [1].
struct SourceOperand {
  std::string name;  // May be empty, and may hold any bytes.
  ElementType type = ElementType::kFloat32;
  std::optional<int> rank;  // Unless it is known only at run time.
};

struct LoadedModel {
  ValidatedModel model;
  std::vector<SourceOperand> inputs;  // In the order of the model's.
  std::vector<SourceOperand> outputs;
};

}  // namespace nnhal
