#include "hal/model/size_table.h"

#include <algorithm>
#include <cctype>
#include <iterator>
#include <ranges>
#include <utility>

#include "hal/base/text.h"
#include "hal/limits.h"

namespace nnhal {
namespace {

// An expression that outgrows these becomes an unknown of its own, which is equal to no other size.
// They keep a hostile model from making expressions explode, and their numbers from overflowing.
constexpr size_t kMostTerms = 16;
constexpr size_t kMostFactors = 32;  // This and the next are for all terms together.
constexpr size_t kMostTextBytes = 8 * kMaxSizeNameBytes;
constexpr size_t kMostExpressions = 4096;
constexpr int64_t kGreatestNumber = int64_t{1} << 29;

// -1 is left to mean what it does in RESHAPE.
constexpr int64_t kFirstOpenSize = -2;

// Factors are compared as text, so a name that could be read as an expression is quoted.
bool IsPlainName(std::string_view name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.';
  };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, is_plain);
}

}  // namespace

bool HasOpenSize(std::span<const int64_t> shape) { return std::ranges::any_of(shape, IsOpen); }

bool MayBeEqual(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return MayBeEqual(x, y); });
}

int64_t SizeTable::Named(std::string_view name) {
  return Intern({{{IsPlainName(name) ? std::string(name) : Quoted(name)}, 1}}, {});
}

int64_t SizeTable::Opaque() { return Unknown({}); }

int64_t SizeTable::Add(int64_t a, int64_t b) {
  if (!IsOpen(a) && !IsOpen(b)) return a + b;
  Polynomial sum = Expand(a);
  for (const auto& [factors, number] : Expand(b)) sum[factors] += number;
  return Intern(std::move(sum), {Origin::kAdd, a, b});
}

int64_t SizeTable::Multiply(int64_t a, int64_t b) {
  if (!IsOpen(a) && !IsOpen(b)) return a * b;
  if (std::max(a, b) > kGreatestNumber) return Unknown({Origin::kMultiply, a, b});
  Polynomial product;
  for (const auto& [a_factors, a_number] : Expand(a)) {
    for (const auto& [b_factors, b_number] : Expand(b)) {
      Factors factors;
      std::ranges::merge(a_factors, b_factors, std::back_inserter(factors));
      product[factors] += a_number * b_number;
    }
  }
  return Intern(std::move(product), {Origin::kMultiply, a, b});
}

int64_t SizeTable::Product(std::span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product = Multiply(product, size);
  return product;
}

int64_t SizeTable::Offset(int64_t size, int64_t offset) {
  if (!IsOpen(size)) return size + offset;
  Polynomial sum = Expand(size);
  sum[{}] += offset;
  return Intern(std::move(sum), {Origin::kOffset, size, offset});
}

int64_t SizeTable::Excess(int64_t a, int64_t b) {
  if (!IsOpen(a) && !IsOpen(b)) return std::max<int64_t>(a - b, 0);
  Polynomial difference = Expand(a);
  for (const auto& [factors, number] : Expand(b)) difference[factors] -= number;
  return Intern(std::move(difference), {Origin::kSubtract, a, b});
}

int64_t SizeTable::Divide(int64_t size, int64_t divisor) {
  if (!IsOpen(size) && !IsOpen(divisor)) return size / divisor;
  if (const std::optional<int64_t> exact = DivideExactly(size, divisor)) return *exact;
  const auto operand = [&](int64_t x) {
    const std::string text = Text(x);
    return text.find_first_of(" *") == std::string::npos ? text : "(" + text + ")";
  };
  return Intern({{{"(" + operand(size) + " / " + operand(divisor) + ")"}, 1}},
                {Origin::kDivide, size, divisor});
}

absl::StatusOr<Dimensions> SizeTable::Broadcast(std::span<const int64_t> a,
                                                std::span<const int64_t> b) {
  if (!HasOpenSize(a) && !HasOpenSize(b)) return BroadcastShapes(a, b);
  Dimensions result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const int64_t from_a = back <= a.size() ? a[a.size() - back] : 1;
    const int64_t from_b = back <= b.size() ? b[b.size() - back] : 1;
    const auto [low, high] = std::minmax(from_a, from_b);
    int64_t& size = result[result.size() - back];
    if (from_a == from_b || from_a == 1 || from_b == 1) {
      size = from_a == 1 ? from_b : from_a;
    } else if (IsOpen(high)) {
      size = Intern({{{"broadcast(" + Text(high) + ", " + Text(low) + ")"}, 1}},
                    {Origin::kBroadcast, high, low});
    } else if (IsOpen(low)) {
      size = high;
    } else {
      return absl::InvalidArgumentError(
          nnhal::Text("shapes ", Text(a), " and ", Text(b), " do not broadcast"));
    }
  }
  return result;
}

std::optional<std::pair<int64_t, int64_t>> SizeTable::SidesOfBroadcast(int64_t size) const {
  if (!IsOpen(size)) return std::nullopt;
  const Origin& origin = origins_[kFirstOpenSize - size];
  if (origin.kind != Origin::kBroadcast) return std::nullopt;
  return std::pair(origin.a, origin.b);
}

std::string SizeTable::Text(int64_t size) const {
  if (!IsOpen(size)) return std::to_string(size);
  const Polynomial polynomial = Expand(size);
  std::string text;
  for (const auto& [factors, number] : std::views::reverse(polynomial)) {
    std::string product =
        std::abs(number) != 1 || factors.empty() ? std::to_string(std::abs(number)) : "";
    for (const std::string& factor : factors) product += (product.empty() ? "" : "*") + factor;
    if (!text.empty()) text += number < 0 ? " - " : " + ";
    text += text.empty() && number < 0 ? "-" + product : product;
  }
  return text;
}

std::string SizeTable::Text(std::span<const int64_t> shape) const {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + Text(size);
  return "[" + text + "]";
}

SizeTable::Polynomial SizeTable::Expand(int64_t size) const {
  if (!IsOpen(size)) return {{{}, size}};
  const int64_t index = kFirstOpenSize - size;
  return entries_[index].empty() ? Polynomial{{{"?" + std::to_string(index)}, 1}} : entries_[index];
}

int64_t SizeTable::Intern(Polynomial polynomial, Origin origin) {
  std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
  if (polynomial.empty()) return 0;
  if (polynomial.rbegin()->first.empty()) return std::max<int64_t>(polynomial.begin()->second, 0);
  if (const auto found = numbers_.find(polynomial); found != numbers_.end()) return found->second;

  size_t factor_count = 0;
  size_t text_bytes = 0;
  for (const auto& [factors, number] : polynomial) {
    if (std::abs(number) > kGreatestNumber) return Unknown(origin);
    factor_count += factors.size();
    for (const std::string& factor : factors) text_bytes += factor.size();
  }
  if (polynomial.size() > kMostTerms || factor_count > kMostFactors ||
      text_bytes > kMostTextBytes || numbers_.size() >= kMostExpressions) {
    return Unknown(origin);
  }
  const int64_t size = kFirstOpenSize - std::ssize(entries_);
  numbers_.emplace(polynomial, size);
  entries_.push_back(std::move(polynomial));
  origins_.push_back(origin);
  return size;
}

// Its entry stays empty, so that it costs next to nothing.
int64_t SizeTable::Unknown(Origin origin) {
  const int64_t size = kFirstOpenSize - std::ssize(entries_);
  entries_.emplace_back();
  origins_.push_back(origin);
  if (numbers_.size() < kMostExpressions) numbers_.emplace(Expand(size), size);
  return size;
}

std::optional<int64_t> SizeTable::DivideExactly(int64_t size, int64_t divisor) {
  if (size == divisor) return 1;
  const Polynomial by = Expand(divisor);
  // Long division. This order of terms is one that multiplication keeps.
  const auto leading = [](const Polynomial& polynomial) {
    return *std::ranges::max_element(polynomial, {}, [](const auto& term) {
      return std::pair<size_t, const Factors&>(term.first.size(), term.first);
    });
  };
  const auto [by_factors, by_number] = leading(by);
  Polynomial quotient;
  for (Polynomial rest = Expand(size); !rest.empty();) {
    const auto [factors, number] = leading(rest);
    if (number % by_number != 0 || !std::ranges::includes(factors, by_factors) ||
        std::abs(number) > kGreatestNumber || quotient.size() == kMostTerms) {
      return std::nullopt;
    }
    Factors left;
    std::ranges::set_difference(factors, by_factors, std::back_inserter(left));
    quotient[left] = number / by_number;
    for (const auto& [term_factors, term_number] : by) {
      Factors product;
      std::ranges::merge(left, term_factors, std::back_inserter(product));
      rest[product] -= term_number * (number / by_number);
      if (rest[product] == 0) rest.erase(product);
    }
  }
  return Intern(std::move(quotient), {Origin::kDivide, size, divisor});
}

SizeValues::SizeValues(const SizeTable& table)
    : origins_(table.origins_), values_(origins_.size()) {}

void SizeValues::Give(int64_t size, int64_t value) {
  if (size > kFirstOpenSize) return;
  const size_t index = kFirstOpenSize - size;
  if (origins_[index].kind == SizeTable::Origin::kGiven && !values_[index]) values_[index] = value;
}

int64_t SizeValues::operator()(int64_t size) {
  if (size > kFirstOpenSize) return size;
  const size_t index = kFirstOpenSize - size;
  // In order, so that nothing recurses.
  while (computed_ <= index) {
    std::optional<int64_t>& value = values_[computed_];
    if (!value) value = Compute(origins_[computed_]);
    if (*value < INT32_MIN || *value > INT32_MAX) {
      are_sound_ = false;
      value = 1;
    }
    ++computed_;
  }
  return *values_[index];
}

Dimensions SizeValues::operator()(std::span<const int64_t> shape) {
  Dimensions values;
  for (const int64_t size : shape) values.push_back((*this)(size));
  return values;
}

int64_t SizeValues::Compute(const SizeTable::Origin& origin) {
  using enum SizeTable::Origin::Kind;
  constexpr int64_t kUnsound = INT64_MAX;
  const int64_t a = (*this)(origin.a);
  const int64_t b = origin.kind == kOffset ? origin.b : (*this)(origin.b);
  int64_t result = 0;
  switch (origin.kind) {
    case kAdd:
    case kOffset:
      return __builtin_add_overflow(a, b, &result) ? kUnsound : result;
    case kSubtract:
      return __builtin_sub_overflow(a, b, &result) ? kUnsound : result;
    case kMultiply:
      return __builtin_mul_overflow(a, b, &result) ? kUnsound : result;
    case kDivide:
      return a >= 0 && b > 0 ? a / b : kUnsound;
    case kBroadcast:
      return a == 1 ? b : a;
    case kGiven:
      break;
  }
  return kUnsound;
}

}  // namespace nnhal
