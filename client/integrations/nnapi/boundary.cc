#include "client/integrations/nnapi/boundary.h"

#include <exception>
#include <new>

#include "client/transport/fork_guard.h"
#include "client/transport/log.h"
#include "hal/limits.h"

namespace nnhal::nnapi {
namespace {

int ResultCodeOf(const absl::Status& status) {
  if (absl::IsFailedPrecondition(status)) return ANEURALNETWORKS_BAD_STATE;
  if (absl::IsDataLoss(status)) return ANEURALNETWORKS_UNMAPPABLE;
  switch (ErrorStatusOf(status)) {
    case ErrorStatus::kNone:
      return ANEURALNETWORKS_NO_ERROR;
    case ErrorStatus::kDeviceUnavailable:
      return ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    case ErrorStatus::kOutputInsufficientSize:
      return ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;
    case ErrorStatus::kInvalidArgument:
      return ANEURALNETWORKS_BAD_DATA;
    case ErrorStatus::kMissedDeadlineTransient:
      return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    case ErrorStatus::kMissedDeadlinePersistent:
      return ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
    case ErrorStatus::kResourceExhaustedTransient:
      return ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT;
    case ErrorStatus::kResourceExhaustedPersistent:
      return ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT;
    case ErrorStatus::kDeadObject:
      return ANEURALNETWORKS_DEAD_OBJECT;
    case ErrorStatus::kGeneralFailure:
      break;
  }
  return ANEURALNETWORKS_OP_FAILED;
}

// "int Name(arguments)" without the type and the arguments.
std::string_view FunctionName(const std::source_location& location) {
  std::string_view name = location.function_name();
  name = name.substr(0, name.find('('));
  return name.substr(name.rfind(' ') + 1);
}

}  // namespace

int Guard(std::initializer_list<const void*> required, absl::FunctionRef<absl::Status()> body,
          std::source_location caller) {
  try {
    if (std::ranges::find(required, nullptr) != required.end()) {
      LogIfAsked(FunctionName(caller), ": a required pointer is null");
      return ANEURALNETWORKS_UNEXPECTED_NULL;
    }
    absl::Status status = CheckNotForked();
    if (status.ok()) status = body();
    if (!status.ok()) LogIfAsked(FunctionName(caller), ": ", status.message());
    return ResultCodeOf(status);
  } catch (const std::bad_alloc&) {
    return ANEURALNETWORKS_OUT_OF_MEMORY;
  } catch (const std::exception&) {
    return ANEURALNETWORKS_OP_FAILED;
  }
}

absl::Status BadState(std::string_view message) {
  return absl::FailedPreconditionError(std::string(message));
}

absl::Status Unmappable(const absl::Status& cause) { return absl::DataLossError(cause.message()); }

absl::Status OutcomeOfRun(const absl::Status& status) {
  return absl::IsInvalidArgument(status) ? GeneralFailure(status.message()) : status;
}

absl::StatusOr<OperandInfo> ToOperandInfo(const ANeuralNetworksOperandType& type) {
  if (type.dimensionCount > kMaxRank) {
    return InvalidArgument("rank ", type.dimensionCount, " is above the limit of ", kMaxRank);
  }
  if (type.dimensionCount > 0 && type.dimensions == nullptr) {
    return InvalidArgument("rank ", type.dimensionCount, " needs dimensions");
  }
  if (type.dimensionCount == 0 && type.dimensions != nullptr) {
    return InvalidArgument("rank 0 takes no dimensions, so their pointer must be null");
  }
  if (IsBuiltIn(OperandType{type.type})) {
    return InvalidArgument(OperandType{type.type}, " is not one of NNAPI's operand types");
  }
  return OperandInfo{static_cast<OperandType>(type.type),
                     {type.dimensions, type.dimensions + type.dimensionCount},
                     type.scale,
                     type.zeroPoint};
}

}  // namespace nnhal::nnapi
