#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/model.h"
#include "hal/operations/arguments.h"
#include "hal/validation/model_interface.h"

namespace nnhal {

struct ModelOrigin;  // See hal/validation/model_origin.h.

// A model that obeys every rule of docs/validation.md. Only ValidateModel makes one. It is
// immutable, and copies share one Model.
class ValidatedModel {
 public:
  const Model& operator*() const { return *model_; }
  const Model* operator->() const { return model_.get(); }
  const std::shared_ptr<const Model>& shared() const { return model_; }
  const std::shared_ptr<const ModelInterface>& interface() const { return interface_; }

  // Where it came from, or null if nobody has said.
  const std::shared_ptr<const ModelOrigin>& origin() const { return origin_; }
  ValidatedModel WithOrigin(std::shared_ptr<const ModelOrigin> origin) const {
    ValidatedModel copy = *this;
    copy.origin_ = std::move(origin);
    return copy;
  }

  // The same model, whose interface calls its first inputs and outputs by these names.
  ValidatedModel WithNames(std::vector<std::string> inputs, std::vector<std::string> outputs) const;

 private:
  friend absl::StatusOr<ValidatedModel> ValidateModel(Model model,
                                                      std::span<const Extension> known);
  ValidatedModel(std::shared_ptr<const Model> model,
                 std::shared_ptr<const ModelInterface> interface)
      : model_(std::move(model)), interface_(std::move(interface)) {}

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const ModelInterface> interface_;
  std::shared_ptr<const ModelOrigin> origin_;
};

// Takes time linear in the model's size, and reads no constant's value. An error is
// InvalidArgument, and names the subgraph, the operation or operand, and the rule. Operands of an
// extension's type get their size, and can be run, only if that extension is among `known`.
absl::StatusOr<ValidatedModel> ValidateModel(Model model, std::span<const Extension> known = {});

// The rules on one operand of a known type alone, for those who build a model step by step.
absl::Status ValidateOperandInfo(const OperandInfo& info);

// Matches a core operation, whose operand indexes are in range, to its entry in the table.
absl::StatusOr<Arguments> MatchOperation(const Subgraph& subgraph, const Operation& operation);

}  // namespace nnhal
