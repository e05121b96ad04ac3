// A model that came from a file, with what the file said that the model itself cannot.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "client/array.h"
#include "hal/validation/validated_model.h"

namespace nnhal {

// Which result of an object detector an output is.
enum class DetectionRole {
  kNone,
  kBoxes,    // [batches, most, 4]: top, left, bottom and right, as shares of the picture.
  kClasses,  // [batches, most], counted from 0 with the background left out.
  kScores,   // [batches, most].
  kCount,    // [batches]: how many of the above are filled.
};

// What the source says of an input or output, beyond the type and shape that the model has.
struct SourceOperand {
  // What the file's signature calls it, or else its tensor. May be empty, and may hold any bytes.
  std::string name;

  // Of an input that the source lets vary: its shape, with 0 for each such size. Otherwise empty.
  Dimensions signature;

  DetectionRole detection = DetectionRole::kNone;
  int64_t class_count = 0;  // With DetectionRole::kClasses.

  // The shape for a caller who gives none. An input has the sizes that the model fixes, and the
  // source's defaults for the others. An output has what follows from those, or the model's own
  // shape if the graph cannot take them.
  DeclaredShape default_shape;

  std::string tensor_name;  // It answers to this too, unless that is another's `name`.

  // The source has complex numbers here. The model has their real and imaginary parts, along one
  // more axis of size 2.
  bool is_complex = false;

  // Of an input: none, or for each axis what the source calls its size, which may be empty.
  std::vector<std::string> size_names;
};

// An input as its source declares it.
struct DeclaredInput {
  std::string name;
  OperandInfo info;  // What may vary is open.
  DeclaredShape default_shape;
  std::string tensor_name;
  bool is_complex = false;
};

enum class Precision {
  kExact,    // As the file says.
  kReduced,  // A device may round float32 to 16 bits: the model gets `relax_float32_to_float16`.
};

// In ImportOptions::input_shapes, a size that each run may choose.
inline constexpr int64_t kOpenSize = -1;

struct ImportOptions {
  // Empty, or a shape for each input. An empty shape stands for the source's own. A number fixes
  // that size, whatever the source says, and it is an error if the graph cannot follow. kOpenSize
  // leaves it open, and so does 0.
  std::vector<Dimensions> input_shapes;

  // Whether the model takes its state as further inputs, after the source's own, and gives the next
  // state as further outputs. If not, every run starts from the initial state.
  bool expose_state = false;

  // The key of the .tflite file's signature to import. Empty stands for `serving_default` or the
  // only one, and in LoadedModel::reimport for the one that was imported.
  std::string signature;

  // Whether a 0 in `input_shapes` is a real size, which makes the input empty.
  bool shapes_are_exact = false;

  // A model that was imported with kReduced keeps it in LoadedModel::reimport.
  Precision precision = Precision::kExact;

  // Whether the sizes and ranks that the source lets vary stay open. If so, what `input_shapes`
  // says of such a size is only its default. If not, they are fixed, at the source's defaults
  // unless `input_shapes` has others. A graph that cannot be imported in the one way is in the
  // other. An ONNX file has no default sizes, so without any shapes its sizes always stay open.
  bool keep_sizes_open = false;

  // If set, it gives `input_shapes`, for a caller that must first see the inputs of a file.
  // It is asked at each import of the file, and must give the same answer.
  std::function<std::vector<Dimensions>(std::span<const DeclaredInput>)> choose_shapes;

  // With `expose_state`: whether the model is to run beside the file's other signatures. A variable
  // that one of them writes is then state here too, where it would otherwise be a constant.
  bool share_state = false;

  // Those of ModelFile::OptionalInputs that the caller will give. They become the model's last
  // inputs, in this order. The others are constants.
  std::vector<std::string> optional_inputs;
};

// A value that the source keeps from one run to the next, such as the cell of an LSTM.
struct StateVariable {
  std::string name;
  Array initial;

  // As in StateLink. Each has its default, unless ImportOptions::share_state is set.
  std::string shared_name;
  bool has_initial = true;
  bool is_read = true;
  bool is_written = true;
};

struct LoadedModel {
  ValidatedModel model;
  std::vector<SourceOperand> inputs;  // In the order of the model's.
  std::vector<SourceOperand> outputs;

  // If exposed, these are the last inputs and, of those that it writes, the last outputs, in this
  // order.
  std::vector<StateVariable> state;
  bool state_is_exposed = false;

  // Imports the same source in another way. Set only if it has state, or inputs that may vary.
  // It may read the file again, as LoadModel describes. Safe to call from many threads at once.
  std::function<absl::StatusOr<LoadedModel>(const ImportOptions&)> reimport;
};

}  // namespace nnhal
