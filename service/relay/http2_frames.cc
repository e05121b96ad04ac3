#include "service/relay/http2_frames.h"

namespace nnhal::service::http2 {
namespace {

// A length with a prefix of 7 bits, and then the text with no Huffman code.
void AppendString(std::string_view text, std::string& block) {
  constexpr size_t kMostInPrefix = 127;
  size_t length = text.size();
  if (length >= kMostInPrefix) {
    block += static_cast<char>(kMostInPrefix);
    for (length -= kMostInPrefix; length >= 128; length /= 128) {
      block += static_cast<char>(128 + length % 128);
    }
  }
  block += static_cast<char>(length);
  block += text;
}

}  // namespace

Header ParseHeader(std::string_view bytes) {
  return {ParseNumber(bytes) >> 8, static_cast<Type>(bytes[3]), static_cast<uint8_t>(bytes[4]),
          ParseNumber(bytes.substr(5)) & INT32_MAX};
}

uint32_t ParseNumber(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes.substr(0, 4)) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

std::string Number(uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

std::string Frame(Type type, uint8_t flags, uint32_t stream, std::string_view payload) {
  std::string frame = Number(payload.size() << 8 | static_cast<uint8_t>(type));
  frame += static_cast<char>(flags);
  frame += Number(stream);
  frame += payload;
  return frame;
}

std::string Field(std::string_view name, std::string_view value) {
  std::string field(1, 0);  // A literal without indexing, with a new name.
  AppendString(name, field);
  AppendString(value, field);
  return field;
}

}  // namespace nnhal::service::http2
