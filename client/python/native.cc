// nnhal._native: the SDK as it is. The package's Python files make arrays, check them, and give it
// the interface that users see. _native.pyi describes each function.
#include <fcntl.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <forward_list>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "client/client.h"
#include "client/import/common/shape_inference.h"
#include "client/model_file.h"
#include "client/python/boundary.h"
#include "client/python/closable.h"
#include "client/signatures.h"
#include "client/transport/discovery/shared_client.h"
#include "hal/validation/model_origin.h"

namespace nnhal::python {
namespace {

using Seconds = std::optional<double>;
using Shape = std::vector<int64_t>;
using KnownShape = std::optional<std::vector<std::optional<int64_t>>>;
using Pairs = std::vector<std::pair<Feedback::Selector, std::optional<Feedback::Selector>>>;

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

struct NativeFile {
  explicit NativeFile(const ModelFile& file) : held(file), reopen(file.Reopener()) {}

  absl::StatusOr<ModelFile> Get() const { return held ? *held : reopen(); }

  std::optional<ModelFile> held;
  const std::function<absl::StatusOr<ModelFile>()> reopen;
};

// A model from its import until it is compiled. It alone holds the weights.
struct NativeSource {
  LoadedModel loaded;
  ImportOptions options;
  std::vector<Feedback> feedback;
  std::vector<StateLink> links;
};

// All that a model or an execution holds in its daemons.
struct Handles {
  std::shared_ptr<const Client> client;
  CompiledModel compiled;  // With the state among its arguments.
  ModelLoader reload;
  StatePlace place;
  Instance instance;
  std::optional<Execution> execution;
};

struct NativeInstance {
  NativeInstance(Handles held, std::shared_ptr<Warnings> its_warnings, std::string_view noun)
      : inputs(held.instance.model().inputs()),
        warnings(std::move(its_warnings)),
        handles(std::move(held), noun) {}

  // Calls `use` with the handles, and without the GIL.
  template <typename Function>
  auto Use(const Function& use) {
    return WithoutGil([&] { return handles.Use(use); });
  }

  const std::vector<InterfaceOperand> inputs;
  const std::shared_ptr<Warnings> warnings;
  Closable<Handles> handles;
  std::shared_ptr<const Model> outline;  // Without weights, once needed. Guarded by the GIL.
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
KnownShape KnownSizes(const OperandInfo& operand) {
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
    fields["tensor_name"] = ToText(sources[i].tensor_name);
    fields["dtype"] = IsVendorType(operand.type) ? "uint8" : Text(ElementTypeOf(operand.type));
    fields["is_complex"] = sources[i].is_complex;
    fields["shape"] = KnownSizes(operand.WithDeclaredShape(
        MergeShapes(sources[i].default_shape, operand.shape()).value_or(operand.shape())));
    fields["signature"] = KnownSizes(operand);
    fields["scales"] = channels != nullptr ? channels->scales : std::vector{operand.scale};
    fields["zero_point"] = operand.zero_point;
    fields["axis"] = channels != nullptr ? std::optional(channels->axis) : std::nullopt;
    described.append(std::move(fields));
  }
  return described;
}

py::list Links(const NativeSource& self) {
  py::list links;
  for (const StateLink& link : self.links) {
    links.append(py::make_tuple(ToText(link.name), link.input, link.output,
                                ToShape(link.initial.info.dimensions)));
  }
  return links;
}

NativeFile OpenFile(const std::string& path) {
  return NativeFile(ValueOrRaise(WithoutGil([&] { return ModelFile::Open(path); })));
}

NativeFile OpenBytes(py::handle contents) {
  const BorrowedArray bytes(contents, /*writable=*/false);
  return NativeFile(ValueOrRaise(WithoutGil([&] { return ModelFile::FromBytes(bytes.bytes()); })));
}

py::list SignatureKeys(const NativeFile& self) {
  const ModelFile file = ValueOrRaise(self.Get());
  py::list keys;
  for (const std::string& key : file.signatures()) {
    keys.append(py::make_tuple(ToText(key), py::bytes(key)));
  }
  return keys;
}

py::list OptionalInputs(const NativeFile& self) {
  py::list names;
  for (const std::string& name : ValueOrRaise(self.Get()).OptionalInputs()) {
    names.append(py::make_tuple(ToText(name), py::bytes(name)));
  }
  return names;
}

py::bytes FindSignature(const NativeFile& self, const std::string& key) {
  return ValueOrRaise(ValueOrRaise(self.Get()).FindSignature(key));
}

NativeSource Load(const NativeFile& self, const std::string& signature, int precision,
                  const std::vector<Shape>& input_shapes, bool keep_sizes_open, const Pairs& pairs,
                  const std::vector<std::string>& optional_inputs) {
  const ImportOptions options = {.input_shapes = ToDimensions(input_shapes),
                                 .expose_state = true,
                                 .signature = signature,
                                 .shapes_are_exact = true,
                                 .precision = static_cast<Precision>(precision),
                                 .keep_sizes_open = keep_sizes_open,
                                 .share_state = true,
                                 .optional_inputs = optional_inputs};
  std::vector<Feedback> feedback;
  feedback.reserve(pairs.size());
  for (const auto& [input, output] : pairs) feedback.push_back({input, output});
  return ValueOrRaise(WithoutGil([&]() -> absl::StatusOr<NativeSource> {
    NNHAL_ASSIGN_OR_RETURN(const ModelFile file, self.Get());
    NNHAL_ASSIGN_OR_RETURN(LoadedModel loaded, file.Load(options));
    return NativeSource{std::move(loaded), options, FeedbackFor(file, signature, feedback)};
  }));
}

bool FixShapes(NativeSource& self) {
  const auto is_known = [](const OperandInfo& input) { return IsFullyKnown(input); };
  if (!self.options.keep_sizes_open || !self.loaded.reimport ||
      std::ranges::all_of(self.loaded.model.interface()->inputs, is_known)) {
    return false;
  }
  self.options.keep_sizes_open = false;
  self.loaded = ValueOrRaise(WithoutGil([&] { return self.loaded.reimport(self.options); }));
  return true;
}

void LinkState(NativeSource& self) {
  self.links = ValueOrRaise(FindState(self.loaded, self.feedback));
}

NativeClient Connect(const std::vector<std::string>& targets, int threads, Seconds deadline) {
  return {ValueOrRaise(WithoutGil([&] {
    const Patience patience(ToDeadline(deadline), {});
    return SharedClient(targets, threads);
  }))};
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

Holder<NativeInstance> Compile(const NativeClient& self, const NativeSource& source,
                               std::vector<std::string> devices, int preference, int priority,
                               Seconds deadline, const std::optional<std::string>& cache_folder,
                               bool state_is_on_device, NativeInstance* sibling) {
  auto warnings = std::make_shared<Warnings>();
  CompileOptions options = {.devices = std::move(devices),
                            .prepare = {.preference = static_cast<Preference>(preference),
                                        .priority = static_cast<Priority>(priority),
                                        .deadline = ToDeadline(deadline)}};
  options.on_warning = [warnings](std::string_view message) { warnings->Add(message); };
  if (cache_folder) options.cache = CacheFolder{.path = *cache_folder};
  const StatePlace place = state_is_on_device ? StatePlace::kDevice : StatePlace::kClient;
  Handles handles = ValueOrRaise(WithoutGil([&]() -> absl::StatusOr<Handles> {
    const Patience patience(options.prepare);  // For the state too.
    const ValidatedModel& model = source.loaded.model;
    NNHAL_ASSIGN_OR_RETURN(const CompiledModel compiled, self.client->Compile(model, options));
    const auto join = [&](const Handles& held) {
      return held.instance.Join(compiled, source.links);
    };
    NNHAL_ASSIGN_OR_RETURN(Instance instance,
                           sibling != nullptr ? sibling->handles.Use(join)
                                              : Instance::Create(compiled, source.links, place));
    return Handles{self.client, compiled, LoaderOf(model), place, std::move(instance)};
  }));
  return Holder<NativeInstance>(
      new NativeInstance(std::move(handles), std::move(warnings), "model"));
}

std::vector<InputBuffer> Borrow(const py::list& arrays,
                                const std::vector<InterfaceOperand>& operands,
                                std::forward_list<BorrowedArray>& borrowed) {
  if (arrays.size() != operands.size()) throw py::value_error("wrong number of arrays");
  std::vector<InputBuffer> buffers;
  buffers.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const BorrowedArray& array = borrowed.emplace_front(arrays[i], /*writable=*/false);
    const bool is_left_out = operands[i].omissible && array.bytes().empty();
    buffers.push_back(operands[i].is_tensor() && !is_left_out
                          ? InputBuffer::Exactly(array.bytes(), array.shape())
                          : InputBuffer{array.bytes(), array.shape()});
  }
  return buffers;
}

// The memory and the shape of an array that is to own the bytes.
py::tuple Lend(std::vector<std::byte> bytes, const Dimensions& shape) {
  const auto owner = std::make_shared<std::vector<std::byte>>(std::move(bytes));
  return py::make_tuple(LentBytes{owner, *owner}, ToShape(shape));
}

absl::StatusOr<ExecutionResult> RequireRoom(absl::StatusOr<ExecutionResult> result) {
  for (size_t i = 0; result.ok() && i < result->output_shapes.size(); ++i) {
    const auto& [shape, is_sufficient] = result->output_shapes[i];
    if (!is_sufficient) return InvalidArgument("output ", i, " needs the shape ", ShapeText(shape));
  }
  return result;
}

py::list Run(NativeInstance& self, const py::list& inputs, const py::list& targets,
             Seconds deadline, Seconds loop_timeout) {
  std::forward_list<BorrowedArray> borrowed;
  const std::vector<InputBuffer> sources = Borrow(inputs, self.inputs, borrowed);
  absl::InlinedVector<const BorrowedArray*, 4> places;
  for (const py::handle target : targets) {
    places.push_back(target.is_none() ? nullptr
                                      : &borrowed.emplace_front(target, /*writable=*/true));
  }
  struct Unplaced {
    size_t index;
    Dimensions shape;
    std::vector<std::byte> bytes;
  };
  std::vector<Unplaced> unplaced;
  const auto receive = [&](size_t i, const Dimensions& shape, std::span<const std::byte> bytes) {
    const BorrowedArray* place = i < places.size() ? places[i] : nullptr;
    if (place != nullptr && place->shape() == shape && place->bytes().size() == bytes.size()) {
      std::copy_n(bytes.data(), bytes.size(), place->bytes().data());
    } else {
      unplaced.push_back({i, shape, {bytes.begin(), bytes.end()}});
    }
  };
  RaiseIfError(self.Use([&](const Handles& held) {
    return held.instance.model().RunFor(receive, sources, ToOptions(deadline, loop_timeout));
  }));
  py::list results;
  for (auto& [index, shape, bytes] : unplaced) {
    results.append(py::make_tuple(index, Lend(std::move(bytes), shape)));
  }
  return results;
}

py::list TakeWarnings(const NativeInstance& self) {
  py::list messages;
  for (const std::string& message : self.warnings->Take()) messages.append(ToText(message));
  return messages;
}

py::str DeviceName(NativeInstance& self) {
  return ToText(ValueOrRaise(self.Use([](const Handles& held) -> absl::StatusOr<std::string> {
    return held.compiled.device().name;
  })));
}

std::vector<KnownShape> InferShapes(NativeInstance& self, const std::vector<Shape>& input_shapes) {
  if (self.outline == nullptr) {
    self.outline = ValueOrRaise(
        self.Use([](const Handles& held) -> absl::StatusOr<std::shared_ptr<const Model>> {
          NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, held.reload());
          auto outline = std::make_shared<Model>(*model);
          outline->pools.clear();
          return outline;
        }));
  }
  return ValueOrRaise(self.Use([&, model = self.outline](
                                   const Handles& held) -> absl::StatusOr<std::vector<KnownShape>> {
    NNHAL_ASSIGN_OR_RETURN(const auto shapes,
                           InferOutputShapes(*model, ToDimensions(input_shapes)));
    std::vector<KnownShape> known;
    known.reserve(shapes.size());
    for (const DeclaredShape& shape : shapes) {
      known.push_back(KnownSizes(held.compiled.outputs()[known.size()].WithDeclaredShape(shape)));
    }
    return known;
  }));
}

// The execution's arguments in a mapping of their own. The daemon holds a pool for as long as the
// Memory lives that it was given, and arrays may outlive the execution.
absl::StatusOr<std::vector<LentBytes>> MapArguments(const Execution& execution) {
  std::vector<LentBytes> arguments;
  std::shared_ptr<const Memory> mapping;  // One pool holds them all.
  const auto add = [&](const auto& buffers) -> absl::Status {
    for (const auto& buffer : buffers) {
      const Memory& pool = *buffer.memory;
      if (mapping == nullptr) {
        UniqueFd fd(fcntl(pool.fd(), F_DUPFD_CLOEXEC, 0));
        if (!fd.valid()) return SystemError("cannot map the arguments");
        NNHAL_ASSIGN_OR_RETURN(mapping,
                               Memory::MapShared(std::move(fd), 0, pool.size(), pool.protection()));
      }
      arguments.push_back(
          {mapping, {mapping->data() + (buffer.bytes.data() - pool.data()), buffer.bytes.size()}});
    }
    return absl::OkStatus();
  };
  NNHAL_RETURN_IF_ERROR(add(execution.inputs()));
  NNHAL_RETURN_IF_ERROR(add(execution.outputs()));
  return arguments;
}

py::tuple CreateExecution(NativeInstance& self, const std::vector<Shape>& input_shapes,
                          const std::vector<Shape>& output_shapes) {
  std::vector<LentBytes> arguments;
  Handles handles = ValueOrRaise(self.Use([&](const Handles& held) -> absl::StatusOr<Handles> {
    NNHAL_ASSIGN_OR_RETURN(Instance instance,
                           Instance::Create(held.compiled, held.instance.links(), held.place));
    NNHAL_ASSIGN_OR_RETURN(Execution execution,
                           Execution::Create(instance.model(), ToDimensions(input_shapes),
                                             ToDimensions(output_shapes)));
    NNHAL_ASSIGN_OR_RETURN(arguments, MapArguments(execution));
    return Handles{held.client, held.compiled,       held.reload,
                   held.place,  std::move(instance), std::move(execution)};
  }));
  return py::make_tuple(
      Holder<NativeInstance>(new NativeInstance(std::move(handles), self.warnings, "execution")),
      std::move(arguments));
}

void RunExecution(NativeInstance& self, Seconds deadline, Seconds loop_timeout) {
  ValueOrRaise(self.Use([&](Handles& held) {
    return RequireRoom(held.execution.value().Run(ToOptions(deadline, loop_timeout)));
  }));
}

void ResetState(NativeInstance& self) {
  RaiseIfError(self.Use([](const Handles& held) { return held.instance.ResetState(); }));
}

py::list GetState(NativeInstance& self) {
  py::list values;
  for (Array& value :
       ValueOrRaise(self.Use([](const Handles& held) { return held.instance.GetState(); }))) {
    values.append(Lend(std::move(value.bytes), value.info.dimensions));
  }
  return values;
}

void SetState(NativeInstance& self, const py::dict& arrays) {
  std::map<size_t, BorrowedArray> borrowed;
  for (const auto& [index, array] : arrays)
    borrowed.try_emplace(index.cast<size_t>(), array, /*writable=*/false);
  RaiseIfError(self.Use([&](const Handles& held) {
    std::map<size_t, Array> values;
    for (const auto& [index, array] : borrowed) {
      const OperandInfo& input = held.compiled.inputs()[held.instance.links().at(index).input];
      values[index] = {input.WithExactShape(array.shape()),
                       {array.bytes().begin(), array.bytes().end()}};
    }
    return held.instance.SetState(values);
  }));
}

int64_t CopiedStateBytes(NativeInstance& self) {
  return ValueOrRaise(self.Use([](const Handles& held) -> absl::StatusOr<int64_t> {
    return held.instance.copied_state_bytes();
  }));
}

void Define(py::module_& module) {
  module.attr("version") = NNHAL_VERSION;

  py::class_<LentBytes>(module, "Bytes", py::buffer_protocol()).def_buffer([](LentBytes& self) {
    return py::buffer_info(reinterpret_cast<uint8_t*>(const_cast<std::byte*>(self.bytes.data())),
                           std::ssize(self.bytes));
  });

  py::class_<NativeSource, Holder<NativeSource>>(module, "Source")
      .def("fix_shapes", FixShapes)
      .def("link_state", LinkState)
      .def("links", Links)
      .def("inputs",
           [](const NativeSource& self) {
             return Describe(self.loaded.inputs, self.loaded.model.interface()->inputs);
           })
      .def("outputs", [](const NativeSource& self) {
        return Describe(self.loaded.outputs, self.loaded.model.interface()->outputs);
      });

  py::class_<NativeFile, Holder<NativeFile>>(module, "File")
      .def("signatures", SignatureKeys)
      .def("optional_inputs", OptionalInputs)
      .def("find_signature", FindSignature)
      .def("load", Load)
      .def("release", [](NativeFile& self) { self.held.reset(); });
  module.def("open_file", OpenFile);
  module.def("open_bytes", OpenBytes);
  module.def("trim_heap", [] { WithoutGil(TrimHeap); });

  py::class_<NativeInstance, Holder<NativeInstance>>(module, "Instance")
      .def("device", DeviceName)
      .def("run", Run)
      .def("infer_shapes", InferShapes)
      .def("create_execution", CreateExecution)
      .def("run_execution", RunExecution)
      .def("reset_state", ResetState)
      .def("get_state", GetState)
      .def("set_state", SetState)
      .def("copied_state_bytes", CopiedStateBytes)
      .def("take_warnings", TakeWarnings)
      .def("is_closed", [](const NativeInstance& self) { return self.handles.is_closed(); })
      .def("close", [](NativeInstance& self) { WithoutGil([&] { self.handles.Close(); }); });

  py::class_<NativeClient, Holder<NativeClient>>(module, "Client")
      .def("devices", Devices)
      .def("compile", Compile);
  module.def("connect", Connect, py::arg(), py::arg(), py::arg("deadline") = py::none());
}

}  // namespace
}  // namespace nnhal::python

PYBIND11_MODULE(_native, module) { nnhal::python::Define(module); }
