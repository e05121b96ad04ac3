// Turns values into bytes and back. Both ends are the same build, so there are no names and no
// versions. A struct goes field by field, which keeps its padding from leaving the process.
#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include "absl/status/status.h"
#include "service/workers/wire/fields.h"

namespace nnhal::workers {

// Has a static Put and Get. There is one for each kind of type.
template <typename T>
struct Codec;

class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) { bytes_.clear(); }

  template <typename... Values>
  void Put(const Values&... values) {
    (Codec<Values>::Put(*this, values), ...);
  }
  void PutBytes(const void* data, size_t size);

 private:
  std::string& bytes_;
};

enum class Sender : uint8_t { kDaemon, kWorker };

// Takes any bytes at all. Once they have run out or made no sense, it reads nothing more. A
// worker's strings are for people, and come out as one short line of UTF-8.
class Reader {
 public:
  Reader(std::string_view bytes, Sender sender) : rest_(bytes), sender_(sender) {}

  // Each is as its default constructor left it.
  template <typename... Values>
  void Get(Values&... values) {
    (Codec<Values>::Get(*this, values), ...);
  }
  template <typename T>
  T Take() {
    T value{};
    Get(value);
    return value;
  }
  void GetBytes(void* data, size_t size);

  // The length of a list whose items take at least `item_bytes` each.
  size_t TakeLength(size_t item_bytes);

  void Fail();
  bool has_failed() const { return has_failed_; }
  bool is_done() const { return !has_failed_ && rest_.empty(); }
  Sender sender() const { return sender_; }

 private:
  std::string_view rest_;
  const Sender sender_;
  bool has_failed_ = false;
};

// Any bytes make one of these.
template <typename T>
concept Number = (std::is_arithmetic_v<T> && !std::same_as<T, bool>) || std::is_enum_v<T> ||
                 std::same_as<T, std::chrono::nanoseconds>;

template <typename T>
concept List = requires(T list) { list.emplace_back(); };

template <typename Struct>
struct Codec {
  static_assert(std::is_aggregate_v<Struct>, "this type needs a Codec of its own");
  static void Put(Writer& out, const Struct& value) {
    WithFields(value, [&](const auto&... fields) { out.Put(fields...); });
  }
  static void Get(Reader& in, Struct& value) {
    WithFields(value, [&](auto&... fields) { in.Get(fields...); });
  }
};

template <Number T>
struct Codec<T> {
  static void Put(Writer& out, T value) { out.PutBytes(&value, sizeof(value)); }
  static void Get(Reader& in, T& value) { in.GetBytes(&value, sizeof(value)); }
};

template <>
struct Codec<bool> {
  static void Put(Writer& out, bool value) { out.Put(static_cast<uint8_t>(value)); }
  static void Get(Reader& in, bool& value) { value = in.Take<uint8_t>() != 0; }
};

template <size_t kBits>
struct Codec<std::bitset<kBits>> {
  static void Put(Writer& out, const std::bitset<kBits>& bits) { out.Put(bits.to_ullong()); }
  static void Get(Reader& in, std::bitset<kBits>& bits) { bits = in.Take<uint64_t>(); }
};

template <List T>
struct Codec<T> {
  using Item = typename T::value_type;

  static void Put(Writer& out, const T& list) {
    out.Put(list.size());
    if constexpr (Number<Item>) {
      out.PutBytes(list.data(), list.size() * sizeof(Item));
    } else {
      for (const Item& item : list) out.Put(item);
    }
  }
  static void Get(Reader& in, T& list) {
    if constexpr (Number<Item>) {
      list.resize(in.TakeLength(sizeof(Item)));
      in.GetBytes(list.data(), list.size() * sizeof(Item));
    } else {
      list.clear();
      for (size_t left = in.TakeLength(1); left > 0 && !in.has_failed(); --left) {
        in.Get(list.emplace_back());
      }
    }
  }
};

template <typename T, size_t kSize>
struct Codec<std::array<T, kSize>> {
  static void Put(Writer& out, const std::array<T, kSize>& items) {
    for (const T& item : items) out.Put(item);
  }
  static void Get(Reader& in, std::array<T, kSize>& items) {
    for (T& item : items) in.Get(item);
  }
};

template <typename T>
struct Codec<std::optional<T>> {
  static void Put(Writer& out, const std::optional<T>& value) {
    out.Put(value.has_value());
    if (value) out.Put(*value);
  }
  static void Get(Reader& in, std::optional<T>& value) {
    if (in.Take<bool>()) value = in.Take<T>();
  }
};

template <typename T>
struct Codec<std::shared_ptr<const T>> {
  static void Put(Writer& out, const std::shared_ptr<const T>& value) {
    out.Put(value != nullptr);
    if (value != nullptr) out.Put(*value);
  }
  static void Get(Reader& in, std::shared_ptr<const T>& value) {
    if (in.Take<bool>()) value = std::make_shared<const T>(in.Take<T>());
  }
};

template <typename... Choices>
struct Codec<std::variant<Choices...>> {
  static void Put(Writer& out, const std::variant<Choices...>& value) {
    std::visit([&](const auto& choice) { out.Put(value.index(), choice); }, value);
  }
  static void Get(Reader& in, std::variant<Choices...>& value) {
    const auto index = in.Take<size_t>();
    size_t next = 0;
    const bool is_known = (... || (index == next++ && (value = in.Take<Choices>(), true)));
    if (!is_known) in.Fail();
  }
};

template <>
struct Codec<std::string> {
  static void Put(Writer& out, std::string_view text);
  static void Get(Reader& in, std::string& text);
};

// Only the codes that a backend may give are kept. A client takes some others for the daemon's end.
template <>
struct Codec<absl::Status> {
  static void Put(Writer& out, const absl::Status& status);
  static void Get(Reader& in, absl::Status& status);
};

}  // namespace nnhal::workers
