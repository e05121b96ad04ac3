#include "client/message_importer.h"

#include <string>
#include <utility>
#include <vector>

#include "client/sealed_pool.h"
#include "hal/base/status.h"
#include "proto/model_text.h"

namespace nnhal {
namespace {

std::vector<SourceOperand> Nameless(const std::vector<InterfaceOperand>& operands) {
  std::vector<SourceOperand> described(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) described[i].default_shape = operands[i].shape();
  return described;
}

class MessageImporter final : public importer::Importer {
 public:
  explicit MessageImporter(ValidatedModel model) : model_(std::move(model)) {}

  absl::StatusOr<LoadedModel> Import(const ImportOptions& options) const override {
    if (!options.input_shapes.empty()) {
      return InvalidArgument("a Model message cannot be given other input shapes");
    }
    return LoadedModel{model_, Nameless(model_.interface()->inputs),
                       Nameless(model_.interface()->outputs)};
  }

 private:
  const ValidatedModel model_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<importer::Importer>> MakeMessageImporter(std::string_view contents) {
  absl::StatusOr<Model> message = ParseModelMessage(contents);
  if (const std::string cause(message.status().message()); cause.starts_with("not ")) {
    return InvalidArgument("not a .tflite or .onnx file, and ", cause);
  }
  NNHAL_RETURN_IF_ERROR(message.status());
  for (std::shared_ptr<const Memory>& pool : message->pools) {
    NNHAL_ASSIGN_OR_RETURN(pool, CopyToSealedPool(std::span(pool->data(), pool->size())));
  }
  NNHAL_ASSIGN_OR_RETURN(ValidatedModel model, ValidateModel(*std::move(message)));
  return std::make_unique<MessageImporter>(std::move(model));
}

}  // namespace nnhal
