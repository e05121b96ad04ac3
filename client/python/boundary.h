// What crosses between Python and the SDK: errors, text, memory, and the GIL.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "hal/base/patience.h"
#include "hal/base/status.h"
#include "hal/model/shape.h"

namespace nnhal::python {

namespace py = pybind11;

// Lets other threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (const abi::__forced_unwind&) {
      // Before 3.14, an interpreter that is shutting down ends a daemon thread here. Unwinding
      // would abort the process, so the thread waits for the end instead.
      while (true) pause();
    }
  }

 private:
  PyThreadState* const thread_ = PyEval_SaveThread();
};

// Python runs signal handlers on its main thread alone.
inline bool IsMainThread() {
  thread_local std::optional<bool> is_main;
  if (!is_main) {
    const py::object main = py::module_::import("threading").attr("main_thread")();
    is_main = main.attr("ident").cast<uint64_t>() == PyThread_get_thread_ident();
  }
  return *is_main;
}

// Runs the handlers of the signals that have come, for a thread that has released the GIL. Says
// whether one has raised an exception, as that of Ctrl-C does. The exception stays set.
inline bool HandleSignals() {
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool has_raised = PyErr_CheckSignals() != 0;
  PyGILState_Release(state);
  return has_raised;
}

// If a signal handler raises an exception meanwhile, `function` gives up on its daemon, and that
// exception takes the place of its result. One without a result cleans up, and is not interrupted.
template <typename Function>
auto WithoutGil(const Function& function) {
  const auto call = [&] {
    const ReleasedGil released;
    return function();
  };
  if constexpr (std::is_void_v<decltype(function())>) {
    call();
  } else {
    if (!IsMainThread()) return call();
    const Patience patience = Patience::Until(HandleSignals);
    auto result = call();
    if (PyErr_Occurred() != nullptr) throw py::error_already_set();
    return result;
  }
}

// Freeing a handle waits for its daemon.
struct DeleteWithoutGil {
  template <typename T>
  void operator()(T* object) const {
    const ReleasedGil released;
    delete object;
  }
};
template <typename T>
using Holder = std::unique_ptr<T, DeleteWithoutGil>;

// Names and messages may hold any bytes.
inline py::str ToText(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "backslashreplace");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

inline const char* ExceptionName(const absl::Status& status) {
  if (ErrorStatusOf(status) == ErrorStatus::kDeadObject) return "DaemonDiedError";
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return "InvalidArgumentError";
    case absl::StatusCode::kUnimplemented:
      return "UnsupportedError";
    case absl::StatusCode::kNotFound:
      return "NotFoundError";
    case absl::StatusCode::kUnavailable:
      return "UnavailableError";
    case absl::StatusCode::kDeadlineExceeded:
      return "DeadlineExceededError";
    case absl::StatusCode::kResourceExhausted:
      return "ResourceExhaustedError";
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
      return "PermissionDeniedError";
    case absl::StatusCode::kFailedPrecondition:
      return "ForkError";
    case absl::StatusCode::kDataLoss:
      return "StateLostError";
    default:
      return "Error";
  }
}

inline void RaiseIfError(const absl::Status& status) {
  if (status.ok()) return;
  py::set_error(py::module_::import("nnhal._errors").attr(ExceptionName(status)),
                ToText(std::string(status.message())));
  throw py::error_already_set();
}

template <typename T>
T ValueOrRaise(absl::StatusOr<T> result) {
  RaiseIfError(result.status());
  return *std::move(result);
}

// The memory of a contiguous array, which stays where it is while this lives. Arrays cross by the
// buffer protocol alone, so one build suits every version of NumPy.
class BorrowedArray {
 public:
  BorrowedArray(py::handle array, bool writable) {
    const int flags = PyBUF_C_CONTIGUOUS | (writable ? PyBUF_WRITABLE : 0);
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw py::error_already_set();
  }
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;
  ~BorrowedArray() { PyBuffer_Release(&view_); }

  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

  Dimensions shape() const { return {view_.shape, view_.shape + view_.ndim}; }

 private:
  Py_buffer view_ = {};
};

// Memory of the SDK's that an array can be made over.
struct LentBytes {
  std::shared_ptr<const void> owner;
  std::span<const std::byte> bytes;
};

}  // namespace nnhal::python
