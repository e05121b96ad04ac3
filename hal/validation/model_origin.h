// Where a model came from. Whoever may need the model again keeps this instead, and so holds
// neither its weights nor its graph.
#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "hal/validation/validated_model.h"

namespace nnhal {

// Makes an equal model each time, or says why it no longer can. Safe to call from many threads at
// once.
using ModelLoader = std::function<absl::StatusOr<ValidatedModel>()>;

struct ModelOrigin {
  std::string name;  // What `nnhal status` calls the model, such as its file's path.
  ModelLoader reload;
};

inline bool CanReload(const ValidatedModel& model) {
  return model.origin() != nullptr && model.origin()->reload;
}

// The way to get `model` again. Only if its origin cannot reload it does the result hold it.
inline ModelLoader LoaderOf(const ValidatedModel& model) {
  if (CanReload(model)) return model.origin()->reload;
  return [model] { return model; };
}

inline std::string NameOf(const ValidatedModel& model) {
  return model.origin() != nullptr ? model.origin()->name : "";
}

}  // namespace nnhal
