#include "tests/vts/harness/test_request.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

namespace nnhal::vts {
namespace {

constexpr int32_t kInputPool = 0;
constexpr int32_t kOutputPool = 1;
constexpr int64_t kGuardBytes = kPreferredAlignment;
constexpr std::byte kGuard{0xa5};

// Places an argument after a guard that starts at `end`, and moves `end` past it.
DataLocation Place(int32_t pool, OperandType type, int64_t length, bool padded, int64_t& end) {
  DataLocation location = {pool, RoundUp(end, kPreferredAlignment) + kGuardBytes, length};
  if (padded) {
    location.padding = RoundUp(length, kPreferredAlignment) - length;
  } else {
    location.offset += ElementSize(type);
  }
  end = location.offset + location.length + location.padding;
  return location;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Memory>> ReadOnlyView(const Memory& memory) {
  return Memory::MapShared(UniqueFd(fcntl(memory.fd(), F_DUPFD_CLOEXEC, 0)), memory.file_offset(),
                           memory.size(), PROT_READ);
}

absl::Status RequestPools::Reserve(int64_t input_bytes, int64_t output_bytes, bool as_bytes) {
  const auto create = as_bytes ? Memory::CreatePrivate : Memory::CreateShared;
  if (inputs == nullptr || inputs->size() < input_bytes) {
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> pool, create(input_bytes));
    NNHAL_ASSIGN_OR_RETURN(inputs_as_sent, as_bytes ? pool : ReadOnlyView(*pool));
    inputs = pool;
  }
  if (outputs == nullptr || outputs->size() < output_bytes) {
    NNHAL_ASSIGN_OR_RETURN(outputs, create(output_bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<TestRequest> TestRequest::Create(const TestSubgraph& graph, MemoryOptions options,
                                                RequestPools* shared) {
  TestRequest made;
  int64_t end = 0;
  for (const int32_t index : graph.inputs) {
    const TestOperand& operand = graph.operands[index];
    RequestArgument& input = made.request_.inputs.emplace_back();
    input.has_no_value = operand.data.empty() && !operand.is_exact;
    if (input.has_no_value) continue;
    input.location = Place(kInputPool, operand.type, std::ssize(operand.data), options.padded, end);
    made.input_bytes_.resize(input.location.offset, kGuard);
    made.input_bytes_.insert(made.input_bytes_.end(), operand.data.begin(), operand.data.end());
  }
  made.input_bytes_.resize(end + kGuardBytes, kGuard);

  end = 0;
  for (const int32_t index : graph.outputs) {
    const TestOperand& operand = graph.operands[index];
    const int64_t length = std::max<int64_t>(operand.byte_size(), operand.is_exact ? 0 : 1);
    made.request_.outputs.push_back(
        {.location = Place(kOutputPool, operand.type, length, options.padded, end)});
  }
  made.output_bytes_ = end + kGuardBytes;

  RequestPools own;
  RequestPools& pools = shared == nullptr || options.as_bytes ? own : *shared;
  NNHAL_RETURN_IF_ERROR(
      pools.Reserve(std::ssize(made.input_bytes_), made.output_bytes_, options.as_bytes));
  std::ranges::copy(made.input_bytes_, pools.inputs->data());
  std::fill_n(pools.outputs->data(), made.output_bytes_, kGuard);
  made.request_.pools = {pools.inputs_as_sent, pools.outputs};
  return made;
}

std::span<const std::byte> TestRequest::output(size_t index) const {
  const DataLocation& location = request_.outputs[index].location;
  return {request_.pools[kOutputPool].memory->data() + location.offset,
          static_cast<size_t>(location.length)};
}

void TestRequest::Shorten(size_t output) {
  --request_.outputs[output].location.length;
  ++request_.outputs[output].location.padding;
}

absl::Status TestRequest::CheckForStrayWrites() const {
  if (!std::equal(input_bytes_.begin(), input_bytes_.end(),
                  request_.pools[kInputPool].memory->data())) {
    return GeneralFailure("the run changed its inputs");
  }
  const Memory& pool = *request_.pools[kOutputPool].memory;
  const auto intact = [&](int64_t begin, int64_t end) {
    return std::count(pool.data() + begin, pool.data() + end, kGuard) == end - begin;
  };
  int64_t guard = 0;
  for (size_t i = 0; i <= request_.outputs.size(); ++i) {
    const DataLocation next = i < request_.outputs.size() ? request_.outputs[i].location
                                                          : DataLocation{.offset = output_bytes_};
    if (!intact(guard, next.offset)) {
      return i == 0 ? GeneralFailure("the run wrote before output 0")
                    : GeneralFailure("the run wrote past output ", i - 1);
    }
    guard = next.offset + next.length + next.padding;
  }
  return absl::OkStatus();
}

}  // namespace nnhal::vts
