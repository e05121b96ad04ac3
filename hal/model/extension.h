// Operand types, operations and hints beyond NNAPI's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace nnhal {

struct ExtensionOperandType {
  uint16_t id = 0;
  bool is_tensor = false;
  int32_t byte_size = 0;  // Of a scalar, or of one element.

  bool operator==(const ExtensionOperandType&) const = default;
};

// What a device says of an extension that it supports in full.
struct Extension {
  std::string name;  // Such as com.example.fft.
  std::vector<ExtensionOperandType> operand_types;
};

// Says which extension the codes with `prefix` belong to, within one model or one set of hints.
struct ExtensionNameAndPrefix {
  std::string name;
  int32_t prefix = 0;
};

// An extension's type and operation codes are a 15-bit prefix above a 16-bit id.
constexpr int32_t ExtensionCode(int32_t prefix, uint16_t id) { return prefix << 16 | id; }
constexpr int32_t ExtensionPrefix(int32_t code) { return code >> 16; }

// A model may list nnhal's own extension under any prefix. In a ValidatedModel it has this one, and
// no other extension has.
inline constexpr int32_t kBuiltInPrefix = 0x7fff;

// Advice that an extension defines. A device is free to ignore it.
struct Hint {
  int32_t token = 0;  // An extension code.
  std::vector<std::byte> value;
};

struct Hints {
  std::vector<Hint> values;
  std::vector<ExtensionNameAndPrefix> extensions;
};

}  // namespace nnhal
