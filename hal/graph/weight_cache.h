// How a backend gets the memory that its weights lie in. The driver knows constants by their
// contents, so all shapes, models and clients that have the same ones get one copy.
//
//   weights.Get<Panels>({&filter, bias}, Recipe("panels", width), bytes, [&] { return Pack(); });
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "hal/base/quota.h"
#include "hal/base/status.h"
#include "hal/graph/graph.h"

namespace nnhal {

// Names a way to pack weights, with all that the result depends on besides the constants.
class Recipe {
 public:
  template <typename... Values>
  explicit Recipe(std::string_view name, Values... values) {
    AddBytes(std::as_bytes(std::span(name)));
    Add(values...);
  }

  template <typename... Values>
  Recipe& Add(Values... values) {
    static_assert((... && (std::is_arithmetic_v<Values> || std::is_enum_v<Values>)));
    (Append(&values, sizeof(values)), ...);
    return *this;
  }

  Recipe& AddBytes(std::span<const std::byte> bytes) {
    Add(bytes.size()).Append(bytes.data(), bytes.size());
    return *this;
  }

  std::span<const std::byte> bytes() const { return {bytes_.data(), bytes_.size()}; }

 private:
  void Append(const void* data, size_t size);

  absl::InlinedVector<std::byte, 256> bytes_;
};

// A command buffer keeps a constant's bytes only through this. What it gets is charged to the
// model's owner, and lasts as long as someone holds it. Thread-safe.
//
// This class shares and charges nothing, which suits a graph that runs once. The driver overrides
// it for a model.
class WeightCache {
 public:
  using Sources = absl::Span<const Tensor* const>;  // Constants. An omitted one is null.
  using Object = absl::StatusOr<std::shared_ptr<const void>>;

  // The bytes that a result takes. If that is slow to tell, it may be a function, which is called
  // only if the result is about to be made. It is for parameters, as it refers to the function.
  class Size {
   public:
    Size(int64_t bytes) : bytes_(bytes) {}  // NOLINT(google-explicit-constructor)
    template <std::invocable Measure>
    Size(const Measure& measure) : measure_(measure) {}  // NOLINT(google-explicit-constructor)

    int64_t operator*() const { return measure_ ? (*measure_)() : bytes_; }

   private:
    int64_t bytes_ = 0;
    std::optional<absl::FunctionRef<int64_t()>> measure_;
  };

  virtual ~WeightCache() = default;

  // Returns what `pack` makes of `sources`, and calls it only if no such result exists. Their
  // bytes, shapes and quantization tell results apart. `recipe` must tell all else, T included.
  // `pack` returns a StatusOr of a smart pointer to T, which takes `bytes` and never changes.
  template <typename T, typename Pack>
  absl::StatusOr<std::shared_ptr<const T>> Get(Sources sources, const Recipe& recipe, Size bytes,
                                               const Pack& pack) {
    const auto erased = [&]() -> Object {
      NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const T> packed, pack());
      return std::shared_ptr<const void>(std::move(packed));
    };
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> found, Find(sources, recipe, bytes, erased));
    return std::static_pointer_cast<const T>(std::move(found));
  }

  // The same for code that is slow to compile and holds no constant, such as a GPU's pipeline. It
  // lies in the host's memory. After its last use it stays, at its owner's expense, as a cache.
  template <typename T, typename Build>
  absl::StatusOr<std::shared_ptr<const T>> GetCode(const Recipe& recipe, int64_t bytes,
                                                   const Build& build) {
    const auto erased = [&]() -> Object {
      NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const T> built, build());
      return std::shared_ptr<const void>(std::move(built));
    };
    NNHAL_ASSIGN_OR_RETURN(std::shared_ptr<const void> found, FindCode(recipe, bytes, erased));
    return std::static_pointer_cast<const T>(std::move(found));
  }

  // The bytes of a constant, for a command that reads them as they are.
  virtual absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant);

  // Charges for weights that cannot be shared, until the result is dropped.
  virtual Object Reserve(int64_t bytes);

  // The quota of the model's owner, which a command may keep to charge what it takes in a run.
  virtual Quota memory() const { return {}; }

 protected:
  virtual Object Find(Sources sources, const Recipe& recipe, Size bytes,
                      absl::FunctionRef<Object()> pack);
  virtual Object FindCode(const Recipe& recipe, int64_t bytes, absl::FunctionRef<Object()> build) {
    return Find({}, recipe, bytes, build);
  }
};

}  // namespace nnhal
