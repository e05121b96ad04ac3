// Open sizes: those that only a run supplies, as small expressions over the sizes of the inputs.
//
// Among a graph's dimensions, an open size is a negative number that stands for an entry of the
// graph's SizeTable. Equal expressions get the same number, so shapes compare with == whether they
// are open or not: seq * 4 * 64 and 256 * seq are one size.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hal/model/shape.h"

namespace nnhal {

constexpr bool IsOpen(int64_t size) { return size < 0; }
bool HasOpenSize(std::span<const int64_t> shape);

// Whether two sizes could be equal in some run.
constexpr bool MayBeEqual(int64_t a, int64_t b) { return a == b || IsOpen(a) || IsOpen(b); }
bool MayBeEqual(std::span<const int64_t> a, std::span<const int64_t> b);

constexpr bool MayDivide(int64_t divisor, int64_t size) {
  return IsOpen(size) || size % divisor == 0;
}

// Arithmetic on sizes. On known ones it is plain arithmetic, and stores nothing.
class SizeTable {
 public:
  // The size called `name`, such as "batch".
  int64_t Named(std::string_view name);

  // A size that no expression gives, and that is equal to no other.
  int64_t Opaque();

  int64_t Add(int64_t a, int64_t b);
  int64_t Multiply(int64_t a, int64_t b);
  int64_t Product(std::span<const int64_t> sizes);

  // size + offset. Unlike a size, `offset` is a plain number even if it is negative.
  int64_t Offset(int64_t size, int64_t offset);

  // a - b, or 0 if that is less. For open sizes, the caller knows that it is not.
  int64_t Excess(int64_t a, int64_t b);

  // Rounds down. `divisor` is not 0.
  int64_t Divide(int64_t size, int64_t divisor);

  // As BroadcastShapes. An open size may turn out to be 1, or the other size.
  absl::StatusOr<Dimensions> Broadcast(std::span<const int64_t> a, std::span<const int64_t> b);

  // The two open sizes that Broadcast made this one of, if it did.
  std::optional<std::pair<int64_t, int64_t>> SidesOfBroadcast(int64_t size) const;

  // "2*seq + 1", and "[batch, 2*seq + 1]".
  std::string Text(int64_t size) const;
  std::string Text(std::span<const int64_t> shape) const;

 private:
  friend class SizeValues;

  // A sum of terms, each a number times a sorted list of factors. A factor is a name, or the text
  // of something that no polynomial says, such as a quotient.
  using Factors = std::vector<std::string>;
  using Polynomial = std::map<Factors, int64_t>;

  // How a size first came about, from numbers and earlier sizes.
  struct Origin {
    enum Kind : uint8_t { kGiven, kAdd, kMultiply, kOffset, kSubtract, kDivide, kBroadcast };
    Kind kind = kGiven;
    int64_t a = 0;
    int64_t b = 0;
  };

  Polynomial Expand(int64_t size) const;
  int64_t Intern(Polynomial polynomial, Origin origin);
  int64_t Unknown(Origin origin);
  std::optional<int64_t> DivideExactly(int64_t size, int64_t divisor);

  std::vector<Polynomial> entries_;
  std::vector<Origin> origins_;
  std::map<Polynomial, int64_t> numbers_;
};

// What the open sizes of a table are in one run. The named and the opaque ones are given, each
// before any size that was made after it is asked for. The table outlives this, unchanged.
class SizeValues {
 public:
  explicit SizeValues(const SizeTable& table);

  // Does nothing unless `size` is a named or an opaque one that has no value yet.
  void Give(int64_t size, int64_t value);

  // A number from -1 on stands for itself.
  int64_t operator()(int64_t size);
  Dimensions operator()(std::span<const int64_t> shape);

  // False once a size was missing, left the range of int32, or was a quotient of negative numbers.
  bool are_sound() const { return are_sound_; }

 private:
  int64_t Compute(const SizeTable::Origin& origin);

  std::span<const SizeTable::Origin> origins_;
  std::vector<std::optional<int64_t>> values_;
  size_t computed_ = 0;
  bool are_sound_ = true;
};

}  // namespace nnhal
