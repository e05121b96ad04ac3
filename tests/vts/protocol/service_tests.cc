// Quality of service, concurrency, hints and extensions.
#include <algorithm>
#include <future>
#include <set>

#include "proto/features.h"
#include "tests/vts/protocol/protocol_tests.h"

namespace nnhal::vts {
namespace {

using std::chrono::milliseconds;

absl::Status CheckDoubles(ServedModel& model, const Numbers& values,
                          const ExecuteOptions& options = {}, Call call = Call::kPlain) {
  const auto output = PoolOf(Numbers(values.size()));
  Request request = RequestOn({PoolOf(values)}, {output});
  request.inputs[0].dimensions = {std::ssize(values)};
  NNHAL_RETURN_IF_ERROR(model.Run(request, options, {call}).status());
  Numbers doubled = values;
  for (double& value : doubled) value *= 2;
  return ExpectValues(*output, doubled);
}

// Now and in 5 ms, which may be missed, and the furthest there is, which may not.
absl::Status WithEachDeadline(const std::function<absl::Status(Deadline)>& attempt) {
  for (const milliseconds timeout : {milliseconds(0), milliseconds(5)}) {
    const absl::Status status = attempt(DeadlineAfter(timeout));
    if (!status.ok() && !ExpectMissedDeadline(status, "").ok()) return status;
  }
  return attempt(kNoDeadline - std::chrono::nanoseconds(1));
}

absl::Status PrepareDeadlines(const ServedDevice& device) {
  return WithEachDeadline([&](Deadline deadline) -> absl::Status {
    NNHAL_ASSIGN_OR_RETURN(const auto model,
                           ServedModel::Prepare(device, *Doubler(), {.deadline = deadline}));
    return CheckDoubles(*model, {1, 2});
  });
}

template <Call kCall>
absl::Status RunDeadlines(const ServedDevice& device) {
  if (!device.Offers({kCall})) return Unsupported("the daemon does not offer that call");
  NNHAL_ASSIGN_OR_RETURN(const auto model, ServedModel::Prepare(device, *Doubler()));
  return WithEachDeadline([&](Deadline deadline) {
    return CheckDoubles(*model, {1, 2}, {.deadline = deadline}, kCall);
  });
}

absl::Status HighPriorityPassesLow(const ServedDevice& device) {
  NNHAL_RETURN_IF_ERROR(device.Needs(features::kFences));
  NNHAL_ASSIGN_OR_RETURN(
      const auto low, ServedModel::Prepare(device, *EndlessLoop(), {.priority = Priority::kLow}));
  NNHAL_ASSIGN_OR_RETURN(const auto high,
                         ServedModel::Prepare(device, *Doubler(), {.priority = Priority::kHigh}));
  const Request request = RequestOn({PoolOf({1})}, {PoolOf({0})});
  NNHAL_ASSIGN_OR_RETURN(const Handle started,
                         device.connection->ExecuteFenced(low->handle(), request, {}, {}, {}));
  const OwnedHandle endless(device.connection, started);
  for (int run = 0; run < 10; ++run) NNHAL_RETURN_IF_ERROR(CheckDoubles(*high, {1, 2}));
  NNHAL_ASSIGN_OR_RETURN(const auto early, device.connection->WaitFence(started, /*block=*/false));
  if (early)
    return GeneralFailure("runs of high priority waited for an endless one of low priority");
  NNHAL_ASSIGN_OR_RETURN(const auto end, device.connection->WaitFence(started, /*block=*/true));
  return ExpectMissedDeadline(*end, "the endless run");
}

absl::Status ManyAtOnce(const ServedDevice& device) {
  const ValidatedModel source = Doubler(Float32Tensor({0}));
  NNHAL_ASSIGN_OR_RETURN(const auto shared, ServedModel::Prepare(device, *source));
  std::vector<std::future<absl::Status>> threads;
  for (int size = 1; size <= 8; ++size) {
    threads.push_back(std::async(std::launch::async, [&, size]() -> absl::Status {
      for (int run = 0; run < 10; ++run) {
        NNHAL_ASSIGN_OR_RETURN(const auto own, ServedModel::Prepare(device, *source));
        NNHAL_RETURN_IF_ERROR(CheckDoubles(*own, Numbers(size, run)));
        NNHAL_RETURN_IF_ERROR(CheckDoubles(*shared, Numbers(size, run + size)));
      }
      return absl::OkStatus();
    }));
  }
  absl::Status all;
  for (auto& thread : threads) all.Update(thread.get());
  return all;
}

// Made-up bytes, for every extension of the device and for one that no device has.
absl::Status NonsensicalHintsAreIgnored(const ServedDevice& device) {
  Hints hints = {{{/*token=*/5}, {ExtensionCode(30'000, 1)}}, {{"org.nnhal.vts.unknown", 1}}};
  for (const Extension& extension : device.info.extensions) {
    hints.extensions.push_back({extension.name, static_cast<int32_t>(hints.extensions.size() + 1)});
  }
  for (const auto& [name, prefix] : hints.extensions) {
    hints.values.push_back({ExtensionCode(prefix, 0xffff), std::vector(37, std::byte{0xee})});
  }
  NNHAL_ASSIGN_OR_RETURN(const auto model,
                         ServedModel::Prepare(device, *Doubler(), {.hints = hints}));
  return CheckDoubles(*model, {1, 2}, {.hints = hints});
}

absl::Status MalformedHintsAreRefused(const ServedDevice& device) {
  NNHAL_ASSIGN_OR_RETURN(const auto model, ServedModel::Prepare(device, *Doubler()));
  const Hint hint = {ExtensionCode(1, 1)};
  for (const Hints& hints : {Hints{{hint, hint}, {{"a.b", 1}}}, Hints{{hint}, {{"No dot", 1}}},
                             Hints{{hint}, {{"a.b", 1}, {"c.d", 1}}}}) {
    NNHAL_RETURN_IF_ERROR(ExpectRefusal(
        ServedModel::Prepare(device, *Doubler(), {.hints = hints}).status(), "prepare"));
    for (const Call call : kAllCalls) {
      if (!device.Offers({call})) continue;
      NNHAL_RETURN_IF_ERROR(
          ExpectRefusal(CheckDoubles(*model, {1, 2}, {.hints = hints}, call), Text(call)));
    }
  }
  return absl::OkStatus();
}

absl::Status StatesItsExtensionsAndCache(const ServedDevice& device) {
  constexpr int kMostCacheFiles = 32;
  for (const int files : {device.info.model_cache_files, device.info.data_cache_files}) {
    if (files < 0 || files > kMostCacheFiles) return GeneralFailure(files, " cache files");
  }
  ExecuteOptions named;
  for (const auto& [name, types] : device.info.extensions) {
    named.hints.extensions.push_back(
        {name, static_cast<int32_t>(named.hints.extensions.size() + 1)});
    std::set<uint16_t> ids;
    for (const ExtensionOperandType& type : types) {
      if (type.byte_size > 0 && ids.insert(type.id).second) continue;
      return GeneralFailure(name, ": type ", type.id, " is repeated, or has no size");
    }
  }
  return ValidateOptions(named);
}

// A constant of each of the device's extension types, one byte too long.
absl::Status ExtensionSizesAreChecked(const ServedDevice& device) {
  absl::Status verdict = Unsupported("the device has no extension with an operand type");
  for (const auto& [name, types] : device.info.extensions) {
    for (const ExtensionOperandType& type : types) {
      Model model = *Doubler();
      model.extensions = {{name, 1}};
      model.operand_values.resize(type.byte_size + 4);
      const Dimensions shape = type.is_tensor ? Dimensions{1} : Dimensions();
      Operand& constant =
          model.main.operands.emplace_back(Operand{{OperandType{ExtensionCode(1, type.id)}, shape},
                                                   OperandLifetime::kConstantCopy,
                                                   {.length = type.byte_size}});
      const auto ask = [&] {
        return device.connection->GetSupportedOperations(device.info.name, model).status();
      };
      NNHAL_RETURN_IF_ERROR(ask());
      ++constant.location.length;
      verdict = ExpectRefusal(ask(), "the support query");
      NNHAL_RETURN_IF_ERROR(verdict);
    }
  }
  return verdict;
}

}  // namespace

ProtocolTests ServiceTests() {
  return {{"states_its_extensions_and_cache", StatesItsExtensionsAndCache},
          {"deadlines_of_prepare", PrepareDeadlines},
          {"deadlines_of_a_plain_run", RunDeadlines<Call::kPlain>},
          {"deadlines_of_a_burst", RunDeadlines<Call::kBurst>},
          {"high_priority_passes_low", HighPriorityPassesLow},
          {"many_prepares_and_runs_at_once", ManyAtOnce},
          {"C7/nonsensical_hints_are_ignored", NonsensicalHintsAreIgnored},
          {"C7/malformed_hints", MalformedHintsAreRefused},
          {"H10/extension_sizes", ExtensionSizesAreChecked}};
}

}  // namespace nnhal::vts
