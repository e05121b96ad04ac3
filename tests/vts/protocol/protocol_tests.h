// Tests of what a device does over several calls. One returns Unimplemented to be skipped.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "tests/vts/protocol/models.h"
#include "tests/vts/protocol/served_model.h"

namespace nnhal::vts {

struct ProtocolTest {
  std::string name;  // Starts with the id of its rule, if it has one.
  std::function<absl::Status(const ServedDevice&)> run;
};
using ProtocolTests = std::vector<ProtocolTest>;

ProtocolTests BufferTests();
ProtocolTests BurstTests();
ProtocolTests CacheTests();
ProtocolTests FenceTests();
ProtocolTests ServiceTests();

// Ok if `answer` is one of `allowed`.
absl::Status Expect(const absl::Status& answer, std::initializer_list<ErrorStatus> allowed,
                    std::string_view what);
inline absl::Status ExpectRefusal(const absl::Status& answer, std::string_view what) {
  return Expect(answer, {ErrorStatus::kInvalidArgument}, what);
}
inline absl::Status ExpectFailure(const absl::Status& answer, std::string_view what) {
  return Expect(answer, {ErrorStatus::kGeneralFailure}, what);
}
inline absl::Status ExpectMissedDeadline(const absl::Status& answer, std::string_view what) {
  return Expect(answer,
                {ErrorStatus::kMissedDeadlineTransient, ErrorStatus::kMissedDeadlinePersistent},
                what);
}

absl::Status ExpectValues(const Memory& pool, const Numbers& expected,
                          OperandType type = OperandType::kTensorFloat32);

// With scale 1 if it is quantized.
OperandInfo TensorOf(OperandType type, Dimensions shape);

}  // namespace nnhal::vts
