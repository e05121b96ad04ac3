// ONNX Runtime's C API, with its errors as absl::Status and back.
#pragma once

#include <onnxruntime_c_api.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hal/base/status.h"
#include "hal/model/shape.h"

namespace nnhal::provider {

inline constexpr char kProviderName[] = "NnhalExecutionProvider";

// That of release 1.24, whichever headers the library is built with.
inline constexpr uint32_t kApiVersion = 24;

// Call it first. It fails if the runtime is older.
OrtStatus* BindApi(const OrtApiBase& base);
const OrtApi& Api();
inline const OrtEpApi& EpApi() { return *Api().GetEpApi(); }

bool RuntimeIsOlderThan(const char* release);

// Takes ownership of `status`, which is null for success.
absl::Status Check(OrtStatus* status);

// Every call from ONNX Runtime goes through this, which lets no exception pass.
OrtStatus* Answer(absl::FunctionRef<absl::Status()> work) noexcept;

// An object of ONNX Runtime's, with the function that releases it.
template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// What a function of the API tells of `subject`.
template <typename Subject, typename T>
absl::StatusOr<T> Get(OrtStatus* (*getter)(const Subject*, T*) noexcept, const Subject* subject) {
  T value = {};
  NNHAL_RETURN_IF_ERROR(Check(getter(subject, &value)));
  return value;
}

// The same for a list, which takes one function for its length and one for its items.
template <typename Subject, typename T>
absl::StatusOr<std::vector<T>> List(OrtStatus* (*count)(const Subject*, size_t*) noexcept,
                                    OrtStatus* (*fill)(const Subject*, T*, size_t) noexcept,
                                    const Subject* subject) {
  NNHAL_ASSIGN_OR_RETURN(const size_t length, Get(count, subject));
  std::vector<T> items(length);
  if (length > 0) NNHAL_RETURN_IF_ERROR(Check(fill(subject, items.data(), length)));
  return items;
}

absl::StatusOr<Dimensions> ShapeOf(const OrtTensorTypeAndShapeInfo* info);

// A tensor in this process's memory. It borrows the bytes.
struct TensorView {
  ONNXTensorElementDataType type;
  Dimensions shape;
  std::span<const std::byte> bytes;  // Strings have none.
};
absl::StatusOr<TensorView> View(const OrtValue* tensor);

}  // namespace nnhal::provider
