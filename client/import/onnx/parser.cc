#include "client/import/onnx/parser.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <climits>
#include <string>

#include "hal/base/byte_size.h"
#include "hal/base/checkpoint.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::onnx {
namespace {

using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;
using namespace nnhal_onnx;  // NOLINT(google-build-using-namespace)

enum class Kind : uint8_t {
  kModel,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor,
  kValueInfo,
  kType,
  kTensorType,
  kShape,
};
using enum Kind;

// The fields that lead to a tensor, or to a list of messages.
struct Nesting {
  Kind outer;
  int field;
  Kind inner;
};
constexpr Nesting kNestings[] = {
    {kModel, ModelProto::kGraphFieldNumber, kGraph},
    {kModel, ModelProto::kFunctionsFieldNumber, kFunction},
    {kFunction, FunctionProto::kNodeFieldNumber, kNode},
    {kFunction, FunctionProto::kAttributeProtoFieldNumber, kAttribute},
    {kGraph, GraphProto::kNodeFieldNumber, kNode},
    {kGraph, GraphProto::kInitializerFieldNumber, kTensor},
    {kGraph, GraphProto::kSparseInitializerFieldNumber, kSparseTensor},
    {kGraph, GraphProto::kInputFieldNumber, kValueInfo},
    {kGraph, GraphProto::kOutputFieldNumber, kValueInfo},
    {kNode, NodeProto::kAttributeFieldNumber, kAttribute},
    {kAttribute, AttributeProto::kTFieldNumber, kTensor},
    {kAttribute, AttributeProto::kGFieldNumber, kGraph},
    {kAttribute, AttributeProto::kSparseTensorFieldNumber, kSparseTensor},
    {kSparseTensor, SparseTensorProto::kValuesFieldNumber, kTensor},
    {kSparseTensor, SparseTensorProto::kIndicesFieldNumber, kTensor},
    {kValueInfo, ValueInfoProto::kTypeFieldNumber, kType},
    {kType, TypeProto::kTensorTypeFieldNumber, kTensorType},
    {kTensorType, TypeProto::Tensor::kShapeFieldNumber, kShape},
};

// About what a message or a string takes once it has been parsed and read, even if it is empty.
constexpr int64_t kBytesPerMessage = 512;
constexpr int64_t kBytesPerString = 96;
constexpr int kMostNestedMessages = 3 * kMaxSubgraphDepth + 8;  // A graph, a node, an attribute.

absl::Status Damaged() { return InvalidArgument("the ONNX file is damaged or cut short"); }

// Only the Stripper may put a number there, or many tensors could claim the bytes of one.
bool IsRawData(Kind kind, uint32_t tag) {
  return kind == kTensor &&
         WireFormatLite::GetTagFieldNumber(tag) == TensorProto::kRawDataFieldNumber;
}

void AppendVarint(uint64_t value, std::string& out) {
  uint8_t bytes[10];
  out.append(bytes, CodedOutputStream::WriteVarint64ToArray(value, bytes));
}

// Copies a message, but for the raw data of its tensors.
class Stripper {
 public:
  explicit Stripper(RawData& raw) : raw_(raw) {}

  absl::Status Strip(Kind kind, std::span<const std::byte> message, int depth, std::string& out) {
    if (depth > kMostNestedMessages) {
      return InvalidArgument("graphs nest deeper than the limit of ", kMaxSubgraphDepth);
    }
    CodedInputStream input(reinterpret_cast<const uint8_t*>(message.data()),
                           static_cast<int>(message.size()));
    while (input.CurrentPosition() < std::ssize(message)) {
      Checkpoint(1);
      const int start = input.CurrentPosition();
      const uint32_t tag = input.ReadTag();
      if (WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
        int size = 0;
        if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) return Damaged();
        const auto content = message.subspan(input.CurrentPosition() - size, size);
        NNHAL_RETURN_IF_ERROR(StripField(kind, tag, content, depth, out));
      } else if (!IsRawData(kind, tag) && WireFormatLite::SkipField(&input, tag)) {
        out.append(reinterpret_cast<const char*>(&message[start]), input.CurrentPosition() - start);
      } else {
        return Damaged();
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status StripField(Kind kind, uint32_t tag, std::span<const std::byte> content, int depth,
                          std::string& out) {
    const int field = WireFormatLite::GetTagFieldNumber(tag);
    const Nesting* const nesting = std::ranges::find_if(
        kNestings, [&](const Nesting& row) { return row.outer == kind && row.field == field; });
    const bool is_nested = nesting != std::end(kNestings);
    bytes_left_ -= is_nested ? kBytesPerMessage : kBytesPerString;
    if (bytes_left_ < 0) {
      return OverLimit("reading the graph would take more than ", SizeText(kMaxParsedBytes));
    }
    if (IsRawData(kind, tag)) {
      AppendVarint(WireFormatLite::MakeTag(field, WireFormatLite::WIRETYPE_VARINT), out);
      AppendVarint(raw_.size(), out);
      raw_.push_back(content);
      return absl::OkStatus();
    }
    std::string stripped;
    if (is_nested) {
      NNHAL_RETURN_IF_ERROR(Strip(nesting->inner, content, depth + 1, stripped));
      content = std::as_bytes(std::span(stripped));
    }
    AppendVarint(tag, out);
    AppendVarint(content.size(), out);
    out.append(reinterpret_cast<const char*>(content.data()), content.size());
    return absl::OkStatus();
  }

  RawData& raw_;
  int64_t bytes_left_ = kMaxParsedBytes;
};

}  // namespace

absl::Status Parse(std::span<const std::byte> file, ModelProto& model, RawData& raw) {
  if (file.size() > INT_MAX) {
    return InvalidArgument(
        "an ONNX file holds at most 2 GiB, so save its weights as external data");
  }
  std::string stripped;
  NNHAL_RETURN_IF_ERROR(Stripper(raw).Strip(kModel, file, 0, stripped));
  CodedInputStream input(reinterpret_cast<const uint8_t*>(stripped.data()),
                         static_cast<int>(stripped.size()));
  input.SetRecursionLimit(kMostNestedMessages + 1);
  return model.ParseFromCodedStream(&input) ? absl::OkStatus() : Damaged();
}

}  // namespace nnhal::onnx
