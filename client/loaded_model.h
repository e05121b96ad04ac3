// A model that came from a file, with what the file said that an NNAPI model cannot.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/array.h"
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

// Which result of an object detector an output is.
enum class DetectionRole {
  kNone,
  kBoxes,    // [batches, most, 4]: top, left, bottom and right, as shares of the picture.
  kClasses,  // [batches, most], counted from 0 with the background left out.
  kScores,   // [batches, most].
  kCount,    // [batches]: how many of the above are filled.
};

// An input or output as its source knows it. NNAPI has no int64 and no tensor of rank 0, so the
// model holds the one as TENSOR_INT32, and gives the other the shape [1].
struct SourceOperand {
  std::string name;  // May be empty, and may hold any bytes.
  ElementType type = ElementType::kFloat32;
  std::optional<int> rank;  // Unless it is known only at run time.

  // Of an input that the source lets vary: its shape, with 0 for each such dimension. Otherwise
  // empty. The model has the source's default size there, until LoadedModel::reimport sets another.
  Dimensions signature;

  DetectionRole detection = DetectionRole::kNone;
  int64_t class_count = 0;  // With DetectionRole::kClasses.
};

struct ImportOptions {
  // Empty, or a shape for each input that its signature allows. An empty shape keeps the default.
  // A dimension of 0 stays open, so that each run may have another size.
  std::vector<Dimensions> input_shapes;

  // Whether the model takes its state as further inputs, after the source's own, and gives the next
  // state as further outputs. If not, every run starts from the initial state.
  bool expose_state = false;

  // The key of the .tflite file's signature to import. Empty stands for `serving_default` or the
  // only one, and in LoadedModel::reimport for the one that was imported.
  std::string signature;
};

// A value that the source keeps from one run to the next, such as the cell of an LSTM.
struct StateVariable {
  std::string name;
  Array initial;
};

struct LoadedModel {
  ValidatedModel model;
  std::vector<SourceOperand> inputs;  // In the order of the model's.
  std::vector<SourceOperand> outputs;

  // If exposed, these are the last inputs and the last outputs, in this order.
  std::vector<StateVariable> state;
  bool state_is_exposed = false;

  // Imports the same source in another way. Set only if it has state, or an input with a signature.
  // It keeps the file's contents alive, and is safe to call from many threads at once.
  std::function<absl::StatusOr<LoadedModel>(const ImportOptions&)> reimport;
};

}  // namespace nnhal
