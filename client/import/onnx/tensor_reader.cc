#include "client/import/onnx/tensor_reader.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "hal/base/byte_size.h"
#include "hal/base/status.h"
#include "hal/model/elements.h"

namespace nnhal::onnx {
namespace {

using nnhal_onnx::SparseTensorProto;
using nnhal_onnx::TensorProto;

constexpr int32_t kExternal = 1;  // A data_location.

void Own(std::vector<std::byte> bytes, Tensor& tensor) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  tensor.bytes = *owner;
  tensor.owner = owner;
}

// Each entry of a list has one element in its low bytes, or one byte of packed elements.
template <typename List>
std::vector<std::byte> LowBytes(const List& list, int64_t width) {
  std::vector<std::byte> bytes(list.size() * width);
  for (int i = 0; i < list.size(); ++i) std::memcpy(&bytes[i * width], &list[i], width);
  return bytes;
}

std::vector<std::byte> ListedBytes(const TensorProto& message, ElementType element) {
  const int64_t width = ElementSize(element);
  switch (element) {
    case ElementType::kFloat32:
      return LowBytes(message.float_data(), width);
    case ElementType::kFloat64:
      return LowBytes(message.double_data(), width);
    case ElementType::kInt64:
      return LowBytes(message.int64_data(), width);
    case ElementType::kUint32:
    case ElementType::kUint64:
      return LowBytes(message.uint64_data(), width);
    default:
      return LowBytes(message.int32_data(), width);
  }
}

// The place of a sparse tensor's `i`th value. `indices` has a number or else a row for each.
absl::StatusOr<int64_t> PlaceOf(const Tensor& indices, int64_t i, const Dimensions& shape) {
  const Dimensions limits = indices.shape.size() == 1 ? Dimensions{ElementCount(shape)} : shape;
  int64_t place = 0;
  for (int64_t axis = 0; axis < std::ssize(limits); ++axis) {
    const auto index = LoadAs<int64_t>(indices.bytes.data(), i * std::ssize(limits) + axis);
    if (index < 0 || index >= limits[axis]) {
      return InvalidArgument("index ", index, " is outside ", ShapeText(shape));
    }
    place = place * limits[axis] + index;
  }
  return place;
}

}  // namespace

absl::StatusOr<Tensor> TensorReader::Read(const TensorProto& message) {
  Tensor tensor = {message.name(), static_cast<DataType>(message.data_type())};
  const absl::StatusOr<OperandType> type = OperandTypeOf(tensor.type);
  if (!type.ok()) return tensor;
  if (message.has_segment()) return Unsupported("a tensor in segments is not supported");
  tensor.shape.assign(message.dims().begin(), message.dims().end());
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(*type, tensor.shape));
  if (message.data_location() == kExternal) {
    NNHAL_RETURN_IF_ERROR(ReadExternal(message, size, tensor));
  } else if (message.has_raw_data()) {
    tensor.bytes = raw_[message.raw_data()];
  } else {
    Own(ListedBytes(message, ElementTypeOf(*type)), tensor);
  }
  if (std::ssize(tensor.bytes) == size) return tensor;
  return InvalidArgument(ElementTypeOf(*type), " ", ShapeText(tensor.shape), " needs ",
                         Counted(size, "byte"), ", got ", tensor.bytes.size());
}

absl::Status TensorReader::ReadExternal(const TensorProto& message, int64_t size, Tensor& tensor) {
  std::string location;
  uint64_t offset = 0;
  uint64_t length = size;
  for (const auto& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    if (!absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &offset : &length)) {
      return InvalidArgument("the ", entry.key(), " of its data must be a number of bytes, got ",
                             Quoted(entry.value()));
    }
  }
  if (size == 0) return absl::OkStatus();
  std::shared_ptr<const Memory>& file = files_[std::filesystem::path(location).lexically_normal()];
  if (file == nullptr) {
    NNHAL_ASSIGN_OR_RETURN(file, siblings_.Read(location), "external data ", Quoted(location));
    external_bytes_left_ += static_cast<int64_t>(file->size());
  }
  const uint64_t available = file->size();
  if (offset > available || length > available - offset) {
    return InvalidArgument("external data ", Quoted(location), " has ", available,
                           " bytes, which is too few for ", length, " from ", offset);
  }
  tensor.bytes = {file->data() + offset, length};
  tensor.owner = file;
  // Tensors may have the same bytes, but those that only overlap are each copied.
  if (ranges_.emplace(tensor.bytes.data(), length).second) {
    external_bytes_left_ -= std::ssize(tensor.bytes);
  }
  if (external_bytes_left_ >= 0) return absl::OkStatus();
  return OverLimit("external tensors overlap by more than ", SizeText(kMaxImportedBytes));
}

absl::StatusOr<Tensor> TensorReader::Read(const SparseTensorProto& message) {
  NNHAL_ASSIGN_OR_RETURN(Tensor tensor, Read(message.values()), "its values");
  const absl::StatusOr<OperandType> type = OperandTypeOf(tensor.type);
  if (!type.ok()) return tensor;
  if (IsPacked(ElementTypeOf(*type))) return Unsupported("its elements must fill whole bytes");
  NNHAL_ASSIGN_OR_RETURN(const Tensor indices, Read(message.indices()), "its indices");
  const int64_t count = ElementCount(tensor.shape);
  tensor.shape.assign(message.dims().begin(), message.dims().end());
  NNHAL_ASSIGN_OR_RETURN(const int64_t size, CheckedByteSize(*type, tensor.shape));
  const bool has_indices =
      indices.type == DataType::kInt64 && (indices.shape == Dimensions{count} ||
                                           indices.shape == Dimensions{count, message.dims_size()});
  if (count > 0 && !has_indices) {
    return InvalidArgument("it needs an int64 index for each of its ", Counted(count, "value"));
  }
  if (std::ssize(tensor.bytes) > size) return InvalidArgument("it has more values than elements");
  // External values earn nothing, since any number of tensors may name the same ones.
  const int64_t earned_per_byte = message.values().data_location() == kExternal ? 0 : 8;
  dense_bytes_left_ += earned_per_byte * std::ssize(tensor.bytes) - size;
  if (dense_bytes_left_ < 0) {
    return OverLimit("the constants that importing adds are above the limit of ",
                     SizeText(kMaxImportedBytes));
  }
  const int64_t width = ElementSize(*type);
  std::vector<std::byte> dense(size);
  for (int64_t i = 0; i < count; ++i) {
    NNHAL_ASSIGN_OR_RETURN(const int64_t place, PlaceOf(indices, i, tensor.shape));
    std::memcpy(&dense[place * width], &tensor.bytes[i * width], width);
  }
  Own(std::move(dense), tensor);
  return tensor;
}

std::shared_ptr<const Memory> TensorReader::LargestExternalFile() const {
  const auto largest =
      std::ranges::max_element(files_, {}, [](const auto& entry) { return entry.second->size(); });
  return largest != files_.end() ? largest->second : nullptr;
}

}  // namespace nnhal::onnx
