// As much of HTTP/2 (RFC 9113) and HPACK (RFC 7541) as a relay needs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace nnhal::service::http2 {

inline constexpr std::string_view kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
inline constexpr size_t kHeaderBytes = 9;
inline constexpr size_t kLargestPayload = 16 << 10;  // Unless the receiver has allowed more.

enum class Type : uint8_t {
  kData = 0,
  kHeaders = 1,
  kReset = 3,
  kSettings = 4,
  kPing = 6,
  kGoAway = 7,
  kWindowUpdate = 8,
  kContinuation = 9,
};

inline constexpr uint8_t kEndStream = 0x1;  // Of DATA and HEADERS.
inline constexpr uint8_t kAck = 0x1;        // Of SETTINGS and PING.
inline constexpr uint8_t kEndHeaders = 0x4;
inline constexpr uint8_t kPadded = 0x8;

inline constexpr uint32_t kNoError = 0x0;
inline constexpr uint32_t kCancel = 0x8;

struct Header {
  bool Has(uint8_t flag) const { return (flags & flag) != 0; }

  uint32_t length = 0;
  Type type = Type::kData;
  uint8_t flags = 0;
  uint32_t stream = 0;
};

// Numbers are big-endian. `bytes` has at least kHeaderBytes, or four for a number.
Header ParseHeader(std::string_view bytes);
uint32_t ParseNumber(std::string_view bytes);
std::string Number(uint32_t value);

std::string Frame(Type type, uint8_t flags, uint32_t stream, std::string_view payload);

// A field of a header block. It is spelled out, and so leaves the receiver's table as it is.
std::string Field(std::string_view name, std::string_view value);

}  // namespace nnhal::service::http2
