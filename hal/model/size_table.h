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
#include <vector>

#include "hal/model/shape.h"

namespace nnhal {

constexpr bool IsOpen(int64_t size) { return size < 0; }
bool HasOpenSize(std::span<const int64_t> shape);

// Whether two sizes could be equal in some run.
constexpr bool MayBeEqual(int64_t a, int64_t b) { return a == b || IsOpen(a) || IsOpen(b); }
bool MayBeEqual(std::span<const int64_t> a, std::span<const int64_t> b);

// Arithmetic on sizes. On known ones it is plain arithmetic, and stores nothing.
class SizeTable {
 public:
  // The size called `name`, such as "batch".
  int64_t Named(std::string_view name);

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

  // "2*seq + 1", and "[batch, 2*seq + 1]".
  std::string Text(int64_t size) const;
  std::string Text(std::span<const int64_t> shape) const;

 private:
  // A sum of terms, each a number times a sorted list of factors. A factor is a name, or the text
  // of something that no polynomial says, such as a quotient.
  using Factors = std::vector<std::string>;
  using Polynomial = std::map<Factors, int64_t>;

  Polynomial Expand(int64_t size) const;
  int64_t Intern(Polynomial polynomial);
  int64_t Unknown();
  std::optional<int64_t> DivideExactly(int64_t size, int64_t divisor);

  std::vector<Polynomial> entries_;
  std::map<Polynomial, int64_t> numbers_;
};

}  // namespace nnhal
