// State is an output that the next run takes as an input: a model's own variables, or a decoder's
// keys and values. An Instance carries it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "client/array.h"
#include "client/loaded_model.h"

namespace nnhal {

struct StateLink {
  static constexpr int32_t kNoOutput = -1;  // The model only reads what others write.

  std::string name;
  int32_t input = 0;
  int32_t output = 0;
  Array initial;  // If it has no bytes, it is all zeros.

  // Links of joined instances that have the same one here are one variable. Empty shares nothing.
  std::string shared_name;

  // If not, `initial` only holds its place. Until it is written or set, a model that reads it
  // fails.
  bool has_initial = true;
  bool is_read = true;
};

// Names inputs that are to be fed from outputs.
//
//   {"*kv_cache*"}                        each from the output that is named after it
//   {"past_key_values.*", "present.*"}    by pairs of names
//   {2, 1}                                by index
struct Feedback {
  // An index, or a name in which each * stands for any text.
  using Selector = std::variant<int32_t, std::string>;

  Selector input;

  // Here each * stands for what it stood for in `input`. By default it is the output with the
  // input's name, or else the only one that adds a suffix such as "_output" to that.
  std::optional<Selector> output;
};

// The model's own state and that of `feedback`, in the order of the inputs. The former needs
// ImportOptions::expose_state. The latter starts as zeros, and is empty along an axis that grows.
absl::StatusOr<std::vector<StateLink>> FindState(const LoadedModel& loaded,
                                                 std::span<const Feedback> feedback = {});

}  // namespace nnhal
