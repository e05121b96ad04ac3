// A run that is set up once and repeated, on buffers that the caller fills in place.
//
//   NNHAL_ASSIGN_OR_RETURN(Execution execution, Execution::Create(compiled));
//   while (ReadFrame(execution.input<uint8_t>(0))) {
//     NNHAL_RETURN_IF_ERROR(execution.Run().status());
//     Show(execution.output<float>(0));
//   }
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "client/transport/staging_area.h"

namespace nnhal {

// One thread at a time may use it, for one run at a time.
class Execution {
 public:
  // Puts every argument in new shared memory, so that nothing is copied. Where the model leaves a
  // shape open, the lists must complete it. They may be empty, or have an entry for each argument.
  // An entry with no dimensions stands for the model's shape, and a size of 0 makes a tensor empty.
  static absl::StatusOr<Execution> Create(CompiledModel model,
                                          const std::vector<Dimensions>& input_shapes = {},
                                          const std::vector<Dimensions>& output_shapes = {});

  // On the caller's own buffers, whose bytes must outlive the result.
  static absl::StatusOr<Execution> CreateOn(CompiledModel model, std::vector<InputBuffer> inputs,
                                            std::vector<OutputBuffer> outputs);

  // T is the element type as it is stored, so uint16_t for float16, or else std::byte. Only an
  // input in writable memory may be written. With a wrong index or type the span is empty, and the
  // next Run or Start fails with a message that names the mistake.
  template <typename T>
  std::span<T> input(size_t index) {
    return As<T>(Direction::kInput, index);
  }
  template <typename T>
  std::span<const T> output(size_t index) const {
    return As<const T>(Direction::kOutput, index);
  }

  // For making one execution's output the input of another.
  const std::vector<InputBuffer>& inputs() const { return inputs_; }
  const std::vector<OutputBuffer>& outputs() const { return outputs_; }

  absl::StatusOr<ExecutionResult> Run(const ExecuteOptions& options = {});

  // As CompiledModel::Start.
  absl::StatusOr<std::shared_ptr<FencedRun>> Start(FenceOptions fences = {},
                                                   const ExecuteOptions& options = {}) const;

 private:
  Execution(CompiledModel model, std::vector<InputBuffer> inputs, std::vector<OutputBuffer> outputs)
      : model_(std::move(model)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  template <typename T>
  static constexpr std::string_view NameOf() {
    if (std::is_same_v<T, std::byte>) return "std::byte";
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_same_v<T, float>) return "float";
    if (std::is_same_v<T, double>) return "double";
    if (std::is_same_v<T, int8_t>) return "int8_t";
    if (std::is_same_v<T, uint8_t>) return "uint8_t";
    if (std::is_same_v<T, int16_t>) return "int16_t";
    if (std::is_same_v<T, uint16_t>) return "uint16_t";
    if (std::is_same_v<T, int32_t>) return "int32_t";
    if (std::is_same_v<T, uint32_t>) return "uint32_t";
    if (std::is_same_v<T, int64_t>) return "int64_t";
    if (std::is_same_v<T, uint64_t>) return "uint64_t";
    return "another type";
  }

  // `type` comes from NameOf.
  std::span<const std::byte> BytesOf(Direction direction, size_t index,
                                     std::string_view type) const;

  template <typename T>
  std::span<T> As(Direction direction, size_t index) const {
    const std::span<const std::byte> bytes =
        BytesOf(direction, index, NameOf<std::remove_cv_t<T>>());
    return {reinterpret_cast<T*>(const_cast<std::byte*>(bytes.data())), bytes.size() / sizeof(T)};
  }

  CompiledModel model_;
  std::vector<InputBuffer> inputs_;
  std::vector<OutputBuffer> outputs_;
  StagingArea area_;
  mutable absl::Status mistake_;  // The first one since the last run.
};

}  // namespace nnhal
