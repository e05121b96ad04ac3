// A compiled model with state of its own, which each run takes over from the last.
//
//   NNHAL_ASSIGN_OR_RETURN(const auto links, FindState(loaded, {{Feedback{"*kv_cache*"}}}));
//   NNHAL_ASSIGN_OR_RETURN(const auto decoder, Instance::Create(compiled, links));
//   NNHAL_ASSIGN_OR_RETURN(const auto outputs, decoder.model().Run({token, position}));
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/compiled_model.h"
#include "client/state.h"

namespace nnhal {

class StateKeeper;
class StateStore;

enum class StatePlace : uint8_t {
  // In this process. It is copied at each run, and survives a failed one and a new daemon.
  kClient,

  // Where the model runs, and updated in place if the model allows. A run that fails once it has
  // been sent loses it, and so does a dead daemon. Runs are then DataLoss until it is reset or set.
  // What a plan reads or writes on several devices stays in this process.
  kDevice,
};

// Copies share the state. Safe to use from many threads at once, whose calls take turns.
class Instance {
 public:
  // Any number of instances may be made of one model, and share all but their state.
  static absl::StatusOr<Instance> Create(const CompiledModel& model, std::vector<StateLink> links,
                                         StatePlace place = StatePlace::kClient);

  // An instance of another model, such as another signature of the same file, on the same state
  // and in the same place. Variables keep their values. Runs of joined instances take turns.
  absl::StatusOr<Instance> Join(const CompiledModel& model, std::vector<StateLink> links) const;

  // The model without the inputs and outputs of the links. It carries the state however it is run,
  // an Execution included.
  const CompiledModel& model() const { return model_; }

  const std::vector<StateLink>& links() const;

  // All of it, that of joined instances included.
  absl::Status ResetState() const;

  // One for each link.
  absl::StatusOr<std::vector<Array>> GetState() const;

  // By the index of the link. If any value does not fit its input, nothing changes.
  absl::Status SetState(const std::map<size_t, Array>& values) const;

  // How many bytes of state all runs together have copied or written anew. It stays 0 for as long
  // as they update it in place.
  int64_t copied_state_bytes() const;

 private:
  Instance(CompiledModel model, std::shared_ptr<StateKeeper> keeper)
      : model_(std::move(model)), keeper_(std::move(keeper)) {}

  static absl::StatusOr<Instance> CreateIn(std::shared_ptr<StateStore> store,
                                           const CompiledModel& model,
                                           std::vector<StateLink> links);

  CompiledModel model_;
  std::shared_ptr<StateKeeper> keeper_;
};

}  // namespace nnhal
