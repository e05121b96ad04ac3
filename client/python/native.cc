// nnhal._native: the SDK as it is. The package's Python files make arrays, check them, and give it
// the interface that users see. _native.pyi describes each function.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <forward_list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/client.h"
#include "client/model_file.h"
#include "client/python/boundary.h"
#include "client/transport/discovery/shared_client.h"

namespace nnhal::python {
namespace {

using Seconds = std::optional<double>;
using Shape = std::vector<int64_t>;

// The SDK warns from any thread, so the caller's fetches the warnings afterwards.
class Warnings {
 public:
  void Add(std::string_view message) {
    constexpr size_t kMostKept = 64;
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < kMostKept) messages_.emplace_back(message);
  }

  std::vector<std::string> Take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

struct NativeClient {
  std::shared_ptr<const Client> client;
};

struct NativeModel {
  std::shared_ptr<const Client> client;
  CompiledModel compiled;
  std::shared_ptr<Warnings> warnings;
};

struct NativeExecution {
  Execution execution;
};

std::chrono::nanoseconds ToDuration(double seconds) {
  constexpr double kCentury = 3e9;
  return std::chrono::nanoseconds(static_cast<int64_t>(1e9 * std::clamp(seconds, 0.0, kCentury)));
}

Deadline ToDeadline(Seconds seconds) {
  return seconds ? DeadlineAfter(ToDuration(*seconds)) : kNoDeadline;
}

ExecuteOptions ToOptions(Seconds deadline, Seconds loop_timeout) {
  return {.deadline = ToDeadline(deadline),
          .loop_timeout = loop_timeout ? ToDuration(*loop_timeout) : kDefaultLoopTimeout};
}

Shape ToShape(const Dimensions& dimensions) { return {dimensions.begin(), dimensions.end()}; }

std::vector<Dimensions> ToDimensions(const std::vector<Shape>& shapes) {
  std::vector<Dimensions> all;
  all.reserve(shapes.size());
  for (const Shape& shape : shapes) all.emplace_back(shape.begin(), shape.end());
  return all;
}

// With nothing for what is known only at run time.
std::optional<std::vector<std::optional<int64_t>>> KnownSizes(const OperandInfo& operand) {
  if (operand.is_tensor() && !operand.shape().has_rank()) return std::nullopt;
  std::vector<std::optional<int64_t>> sizes;
  for (const int64_t size : operand.dimensions) {
    sizes.push_back(size > 0 || operand.is_exact ? std::optional(size) : std::nullopt);
  }
  return sizes;
}

py::list Describe(const std::vector<SourceOperand>& sources,
                  const std::vector<InterfaceOperand>& operands) {
  py::list described;
  for (size_t i = 0; i < sources.size(); ++i) {
    const InterfaceOperand& operand = operands[i];
    const ChannelQuantization* channels = operand.channels();
    py::dict fields;
    fields["name"] = ToText(sources[i].name);
    fields["dtype"] = IsVendorType(operand.type) ? "uint8" : Text(ElementTypeOf(operand.type));
    fields["shape"] = KnownSizes(operand);
    fields["signature"] = ToShape(sources[i].signature);
    fields["scales"] = channels != nullptr ? channels->scales : std::vector{operand.scale};
    fields["zero_point"] = operand.zero_point;
    fields["axis"] = channels != nullptr ? std::optional(channels->axis) : std::nullopt;
    described.append(std::move(fields));
  }
  return described;
}

py::list InitialState(const LoadedModel& self) {
  py::list values;
  for (const StateVariable& variable : self.state) {
    const std::vector<std::byte>& bytes = variable.initial.bytes;
    values.append(py::bytes(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  return values;
}

LoadedModel Reimport(const LoadedModel& self, const std::vector<Shape>& input_shapes,
                     bool are_exact) {
  if (!self.reimport) return self;
  const ImportOptions options = {.input_shapes = ToDimensions(input_shapes),
                                 .expose_state = true,
                                 .shapes_are_exact = are_exact};
  return ValueOrRaise(WithoutGil([&] { return self.reimport(options); }));
}

py::list Devices(const NativeClient& self) {
  py::list devices;
  for (const DeviceEntry& entry : self.client->devices()) {
    const DeviceInfo& info = entry.device->info();
    devices.append(py::make_tuple(ToText(info.name), Text(info.type), ToText(info.version),
                                  ToText(entry.address), entry.is_private));
  }
  return devices;
}

NativeModel Compile(const NativeClient& self, const LoadedModel& loaded,
                    std::vector<std::string> devices, int preference, int priority,
                    Seconds deadline, const std::optional<std::string>& cache_folder) {
  auto warnings = std::make_shared<Warnings>();
  CompileOptions options = {.devices = std::move(devices),
                            .prepare = {.preference = static_cast<Preference>(preference),
                                        .priority = static_cast<Priority>(priority),
                                        .deadline = ToDeadline(deadline)}};
  options.on_warning = [warnings](std::string_view message) { warnings->Add(message); };
  CompiledModel compiled = ValueOrRaise(WithoutGil([&] {
    if (cache_folder) options.cache = CacheFolder{.path = *cache_folder};
    return self.client->Compile(loaded.model, options);
  }));
  return {self.client, std::move(compiled), std::move(warnings)};
}

template <typename Byte>
std::vector<ArgumentBuffer<Byte>> Borrow(const py::list& arrays,
                                         const std::vector<InterfaceOperand>& operands,
                                         std::forward_list<BorrowedArray>& borrowed) {
  if (arrays.size() != operands.size()) throw py::value_error("wrong number of arrays");
  std::vector<ArgumentBuffer<Byte>> buffers;
  buffers.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const BorrowedArray& array = borrowed.emplace_front(arrays[i], !std::is_const_v<Byte>);
    const bool is_left_out = operands[i].omissible && array.bytes().empty();
    buffers.push_back(operands[i].is_tensor() && !is_left_out
                          ? ArgumentBuffer<Byte>::Exactly(array.bytes(), array.shape())
                          : ArgumentBuffer<Byte>{array.bytes(), array.shape()});
  }
  return buffers;
}

absl::StatusOr<ExecutionResult> RequireRoom(absl::StatusOr<ExecutionResult> result) {
  for (size_t i = 0; result.ok() && i < result->output_shapes.size(); ++i) {
    const auto& [shape, is_sufficient] = result->output_shapes[i];
    if (!is_sufficient) return InvalidArgument("output ", i, " needs the shape ", ShapeText(shape));
  }
  return result;
}

void RunOn(const NativeModel& self, const py::list& inputs, const py::list& outputs,
           Seconds deadline, Seconds loop_timeout) {
  std::forward_list<BorrowedArray> borrowed;
  const auto sources = Borrow<const std::byte>(inputs, self.compiled.inputs(), borrowed);
  const auto targets = Borrow<std::byte>(outputs, self.compiled.outputs(), borrowed);
  ValueOrRaise(WithoutGil([&] {
    return RequireRoom(self.compiled.RunOn(sources, targets, ToOptions(deadline, loop_timeout)));
  }));
}

py::list Run(const NativeModel& self, const py::list& inputs, Seconds deadline,
             Seconds loop_timeout) {
  std::forward_list<BorrowedArray> borrowed;
  const auto sources = Borrow<const std::byte>(inputs, self.compiled.inputs(), borrowed);
  const auto outputs = std::make_shared<std::vector<Array>>(ValueOrRaise(WithoutGil([&] {
    std::vector<Array> arrays;
    arrays.reserve(sources.size());
    for (const InputBuffer& source : sources) {
      arrays.push_back({self.compiled.inputs()[arrays.size()].WithShape(source.dimensions),
                        {source.bytes.begin(), source.bytes.end()}});
    }
    return self.compiled.Run(arrays, ToOptions(deadline, loop_timeout));
  })));
  py::list results;
  for (const Array& output : *outputs) {
    results.append(
        py::make_tuple(LentBytes{outputs, output.bytes}, ToShape(output.info.dimensions)));
  }
  return results;
}

py::list TakeWarnings(const NativeModel& self) {
  py::list messages;
  for (const std::string& message : self.warnings->Take()) messages.append(ToText(message));
  return messages;
}

py::tuple CreateExecution(const NativeModel& self, const std::vector<Shape>& input_shapes,
                          const std::vector<Shape>& output_shapes) {
  Execution execution = ValueOrRaise(WithoutGil([&] {
    return Execution::Create(self.compiled, ToDimensions(input_shapes),
                             ToDimensions(output_shapes));
  }));
  // One pool holds them all, and a model has at least one output.
  const std::shared_ptr<const Memory> pool = execution.outputs().front().memory;
  py::list inputs;
  py::list outputs;
  for (size_t i = 0; i < self.compiled.inputs().size(); ++i) {
    inputs.append(LentBytes{pool, execution.input<std::byte>(i)});
  }
  for (const OutputBuffer& output : execution.outputs()) {
    outputs.append(LentBytes{pool, output.bytes});
  }
  return py::make_tuple(NativeExecution{std::move(execution)}, inputs, outputs);
}

void RunExecution(NativeExecution& self, Seconds deadline, Seconds loop_timeout) {
  ValueOrRaise(WithoutGil(
      [&] { return RequireRoom(self.execution.Run(ToOptions(deadline, loop_timeout))); }));
}

void Define(py::module_& module) {
  module.attr("version") = NNHAL_VERSION;

  py::class_<LentBytes>(module, "Bytes", py::buffer_protocol()).def_buffer([](LentBytes& self) {
    return py::buffer_info(reinterpret_cast<uint8_t*>(const_cast<std::byte*>(self.bytes.data())),
                           std::ssize(self.bytes));
  });

  py::class_<LoadedModel, Holder<LoadedModel>>(module, "LoadedModel")
      .def("initial_state", InitialState)
      .def("reimport", Reimport)
      .def("inputs",
           [](const LoadedModel& self) {
             return Describe(self.inputs, self.model.interface()->inputs);
           })
      .def("outputs", [](const LoadedModel& self) {
        return Describe(self.outputs, self.model.interface()->outputs);
      });
  module.def("load_model",
             [](const std::string& path, const std::string& signature, int precision) {
               const ImportOptions options = {.signature = signature,
                                              .precision = static_cast<Precision>(precision)};
               return ValueOrRaise(WithoutGil([&] { return LoadModel(path, options); }));
             });

  py::class_<NativeExecution, Holder<NativeExecution>>(module, "Execution")
      .def("run", RunExecution);

  py::class_<NativeModel, Holder<NativeModel>>(module, "CompiledModel")
      .def("device", [](const NativeModel& self) { return ToText(self.compiled.device().name); })
      .def("run", Run)
      .def("run_on", RunOn)
      .def("create_execution", CreateExecution)
      .def("take_warnings", TakeWarnings);

  py::class_<NativeClient, Holder<NativeClient>>(module, "Client")
      .def("devices", Devices)
      .def("compile", Compile);
  module.def("connect", [](const std::vector<std::string>& targets, int threads) {
    return NativeClient{ValueOrRaise(WithoutGil([&] { return SharedClient(targets, threads); }))};
  });
}

}  // namespace
}  // namespace nnhal::python

PYBIND11_MODULE(_native, module) { nnhal::python::Define(module); }
