#include "client/cli/inputs/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "hal/base/status.h"

namespace nnhal::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // After the major and minor version.

struct NpyType {
  ElementType type;
  std::string_view code;  // A kind, and a size in bytes.

  bool is_complex() const { return code[0] == 'c'; }
  int64_t size() const { return ByteSize(type, is_complex() ? 2 : 1); }
};
constexpr NpyType kTypes[] = {
    {ElementType::kFloat64, "f8"},  {ElementType::kFloat32, "f4"}, {ElementType::kFloat16, "f2"},
    {ElementType::kInt64, "i8"},    {ElementType::kUint64, "u8"},  {ElementType::kInt32, "i4"},
    {ElementType::kUint32, "u4"},   {ElementType::kInt16, "i2"},   {ElementType::kUint16, "u2"},
    {ElementType::kInt8, "i1"},     {ElementType::kUint8, "u1"},   {ElementType::kBool, "b1"},
    {ElementType::kFloat64, "c16"}, {ElementType::kFloat32, "c8"},
};

const NpyType& Describe(const NpyArray& array) {
  return *std::ranges::find_if(kTypes, [&](const NpyType& each) {
    return each.type == array.type && each.is_complex() == array.is_complex;
  });
}

struct Header {
  NpyType type;
  bool is_big_endian = false;
  bool is_column_major = false;
  Dimensions shape;
};

std::string_view Skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header is a Python dictionary. Returns all that follows `key` and its colon.
std::string_view ValueOf(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  if (position == std::string_view::npos) return "";
  return Skip(header.substr(position + key.size()), "'\": \t");
}

absl::StatusOr<Dimensions> ParseShape(std::string_view text) {
  if (!text.starts_with('(')) return InvalidArgument("the .npy header has no shape");
  Dimensions shape;
  // Python 2 put an L after each number.
  for (text = Skip(text.substr(1), " "); !text.starts_with(')'); text = Skip(text, "L, ")) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) return InvalidArgument("the .npy header has a damaged shape");
    text.remove_prefix(end - text.data());
  }
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(OperandType::kTensorBool8, shape).status());
  return shape;
}

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  std::string_view descriptor = ValueOf(text, "descr");
  if (descriptor.starts_with('[')) return InvalidArgument("expected numbers, found records");
  descriptor = descriptor.substr(0, descriptor.find_first_of("'\""));
  const NpyType* type = std::ranges::find(kTypes, Skip(descriptor, "<>|="), &NpyType::code);
  if (type == std::end(kTypes)) {
    return InvalidArgument("no model takes elements of the NumPy type ", Quoted(descriptor));
  }
  const std::string_view order = ValueOf(text, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    return InvalidArgument("the .npy header has no fortran_order");
  }
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, ParseShape(ValueOf(text, "shape")));
  return Header{*type, descriptor.starts_with('>'), order.starts_with("True"), std::move(shape)};
}

// Where the element that is at `index` in column-major order lies in row-major order.
int64_t RowMajorIndex(int64_t index, const Dimensions& shape) {
  int64_t result = 0;
  for (const int64_t dimension : shape) {
    result = result * dimension + index % dimension;
    index /= dimension;
  }
  return result;
}

}  // namespace

absl::StatusOr<NpyArray> DecodeNpy(std::string_view file) {
  const auto truncated = [] { return InvalidArgument("the .npy file ends inside its header"); };
  if (!file.starts_with(kMagic)) return InvalidArgument("not a .npy file");
  if (file.size() < kLengthOffset + sizeof(uint32_t)) return truncated();
  const int version = static_cast<uint8_t>(file[kMagic.size()]);
  if (version < 1 || version > 3) {
    return InvalidArgument("the .npy version must be 1 to 3, got ", version);
  }
  const size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, &file[kLengthOffset], length_size);
  file.remove_prefix(kLengthOffset + length_size);
  if (length > file.size()) return truncated();
  NNHAL_ASSIGN_OR_RETURN(const Header header, ParseHeader(file.substr(0, length)));
  file.remove_prefix(length);

  const int64_t count = ElementCount(header.shape);
  const int64_t size = header.type.size();
  if (count * size != std::ssize(file)) {
    return InvalidArgument("the .npy file is truncated or damaged: ", header.type.type, " ",
                           ShapeText(header.shape), " needs ", count * size, " bytes, got ",
                           file.size());
  }
  NpyArray array = {header.type.type, header.shape, std::vector<std::byte>(file.size()),
                    header.type.is_complex()};
  if (array.is_complex) array.shape.push_back(2);
  const int64_t part = ByteSize(array.type, 1);
  for (int64_t i = 0; i < count; ++i) {
    std::byte* element =
        &array.bytes[size * (header.is_column_major ? RowMajorIndex(i, header.shape) : i)];
    std::memcpy(element, &file[size * i], size);
    for (int64_t at = 0; header.is_big_endian && at < size; at += part) {
      std::reverse(element + at, element + at + part);
    }
  }
  return array;
}

std::string EncodeNpy(const NpyArray& array) {
  constexpr int64_t kDataAlignment = 64;
  constexpr int64_t kHeaderOffset = kLengthOffset + sizeof(uint16_t);
  const NpyType& type = Describe(array);
  std::string header = Text("{'descr': '", type.size() == 1 ? '|' : '<', type.code,
                            "', 'fortran_order': False, 'shape': (");
  const size_t rank = array.shape.size() - (array.is_complex ? 1 : 0);
  for (size_t axis = 0; axis < rank; ++axis) header += Text(array.shape[axis], ", ");
  header += "), }";
  header.resize(RoundUp(kHeaderOffset + std::ssize(header) + 1, kDataAlignment) - kHeaderOffset,
                ' ');
  header.back() = '\n';

  std::string file(kMagic);
  file += {'\1', '\0', static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  file += header;
  return file.append(reinterpret_cast<const char*>(array.bytes.data()), array.bytes.size());
}

ElementType NumpyType(OperandType type) {
  const ElementType element = ElementTypeOf(type);
  if (element == ElementType::kBfloat16) return ElementType::kFloat32;
  return element == ElementType::kOpaque ? ElementType::kUint8 : element;
}

}  // namespace nnhal::cli
