#include "service/calls/charged_parse.h"

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>

#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/validation/counts.h"
#include "nnhal/v1/model.pb.h"

namespace nnhal::service {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

// This much is covered by the charge for the thread that parses it. No shorter message takes more.
constexpr int64_t kCoveredBytes = 32 << 10;
constexpr size_t kLeastBytesToMeasure = 256;

// What the parser allocates, at most. A list may have twice the room that it needs.
constexpr int64_t kBytesPerNumber = 16;
constexpr int64_t kBytesPerObject = 144;

enum WireType : uint32_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Extent {
  int64_t parsed_bytes = 0;
  ModelCounts counts;  // Those of which too many would take seconds to parse.
};

// How many bytes each byte of a string or a packed list may take once it is parsed. `field` is null
// if it is unknown.
int64_t GrowthOf(const FieldDescriptor* field) {
  if (field == nullptr || !field->is_packable()) return 1;
  if (field->type() == FieldDescriptor::TYPE_FLOAT) return 2;
  return field->cpp_type() == FieldDescriptor::CPPTYPE_INT32 ? kBytesPerNumber / 2
                                                             : kBytesPerNumber;
}

// Adds to `extent`, and stops once its bytes are over the limit. False if the bytes are no message.
// No type of the protocol holds itself, so this goes only a few levels deep.
bool Measure(CodedInputStream& stream, const Descriptor& type, Extent& extent) {
  static const Descriptor* const kOperand = v1::Operand::descriptor();
  static const Descriptor* const kOperation = v1::Operation::descriptor();
  extent.counts.operands += &type == kOperand ? 1 : 0;
  extent.counts.operations += &type == kOperation ? 1 : 0;
  int64_t& total = extent.parsed_bytes;
  while (stream.BytesUntilLimit() > 0 && total <= kMaxParsedBytes) {
    const uint32_t tag = stream.ReadTag();
    if (const uint32_t wire_type = tag & 7; wire_type != kDelimited) {
      total += 2 * kBytesPerNumber;  // It may be kept as an unknown field.
      uint64_t value = 0;
      const bool is_read = wire_type == kVarint    ? stream.ReadVarint64(&value)
                           : wire_type == kFixed64 ? stream.Skip(8)
                                                   : wire_type == kFixed32 && stream.Skip(4);
      if (tag == 0 || !is_read) return false;
      continue;
    }
    const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    int length = 0;
    if (!stream.ReadVarintSizeAsInt(&length) || length > stream.BytesUntilLimit()) return false;
    if (field != nullptr && field->message_type() != nullptr) {
      total += kBytesPerObject;
      const CodedInputStream::Limit outer = stream.PushLimit(length);
      if (!Measure(stream, *field->message_type(), extent)) return false;
      stream.PopLimit(outer);
    } else {
      total += kBytesPerObject + length * GrowthOf(field);
      stream.Skip(length);
    }
  }
  return true;
}

}  // namespace

absl::StatusOr<Charge> ParseCharged(std::string_view bytes, google::protobuf::Message& message,
                                    const Quota& memory) {
  const auto damaged = [] { return InvalidArgument("the request does not parse"); };
  const auto size = static_cast<int>(bytes.size());
  Charge charge;
  if (bytes.size() >= kLeastBytesToMeasure) {
    CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), size);
    Extent extent;
    if (!Measure(stream, *message.GetDescriptor(), extent)) return damaged();
    if (extent.parsed_bytes > kMaxParsedBytes) {
      return OverLimit("the request has so many parts that it would take over ",
                       SizeText(kMaxParsedBytes), " of memory");
    }
    NNHAL_RETURN_IF_ERROR(CheckLimits(extent.counts));
    NNHAL_ASSIGN_OR_RETURN(charge, memory.Take(extent.parsed_bytes - kCoveredBytes));
  }
  if (!message.ParseFromArray(bytes.data(), size)) return damaged();
  return charge;
}

}  // namespace nnhal::service
