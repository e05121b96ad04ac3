#include "client/cli/inputs/shape_flags.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "hal/base/status.h"
#include "hal/limits.h"
#include "hal/validation/names.h"

namespace nnhal::cli {
namespace {

std::optional<int64_t> ParseNumber(std::string_view text) {
  int64_t number = 0;
  const char* const begin = text.data();
  const char* const end = begin + text.size();
  const auto [rest, error] = std::from_chars(begin, end, number);
  if (error != std::errc() || rest != end || number < 0 || number > kMaxDimension) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

absl::StatusOr<size_t> FindInput(const std::string& name, std::span<const DeclaredInput> inputs) {
  for (const auto naming : {&DeclaredInput::name, &DeclaredInput::tensor_name}) {
    const auto named = std::ranges::find(inputs, name, naming);
    if (!name.empty() && named != inputs.end()) return named - inputs.begin();
  }
  const std::optional<int64_t> position = ParseNumber(name);
  if (position && *position < std::ssize(inputs)) return *position;
  std::string names;
  for (size_t i = 0; i < inputs.size(); ++i) {
    names += Text(i > 0 ? ", " : "", inputs[i].name.empty() ? Text(i) : Quoted(inputs[i].name));
  }
  return InvalidArgument("there is no input ", Quoted(name), " among ", names);
}

absl::StatusOr<ShapeFlag> ParseShapeFlag(std::string_view text) {
  ShapeFlag flag;
  std::string_view sizes = text;
  if (const size_t sign = text.rfind('='); sign != std::string_view::npos) {
    flag.input = text.substr(0, sign);
    sizes.remove_prefix(sign + 1);
  }
  for (size_t begin = 0, end = 0; begin <= sizes.size(); begin = end + 1) {
    end = std::min(sizes.find('x', begin), sizes.size());
    const std::string_view part = sizes.substr(begin, end - begin);
    const std::optional<int64_t> size = part == "?" ? kOpenSize : ParseNumber(part);
    if (!size) return InvalidArgument("expected the form NAME=1x128, got ", Quoted(text));
    flag.sizes.push_back(*size);
  }
  return flag;
}

absl::StatusOr<std::vector<Dimensions>> MatchShapeFlags(std::span<const ShapeFlag> flags,
                                                        std::span<const DeclaredInput> inputs) {
  std::vector<Dimensions> shapes(inputs.size());
  for (const auto& [name, sizes] : flags) {
    if (name.empty() && inputs.size() != 1) {
      return InvalidArgument("the model has ", Counted(std::ssize(inputs), "input"),
                             ", so --shape must name one");
    }
    NNHAL_ASSIGN_OR_RETURN(const size_t index, name.empty() ? 0 : FindInput(name, inputs),
                           "--shape");
    if (!shapes[index].empty())
      return InvalidArgument("--shape names ", InputLabel(index, inputs[index].name), " twice");
    shapes[index] = sizes;
  }
  return shapes;
}

DeclaredShape DeclaredShapeOf(Dimensions sizes) {
  if (std::ranges::count(sizes, kOpenSize) == 0) return DeclaredShape::Exactly(std::move(sizes));
  std::ranges::replace(sizes, kOpenSize, 0);
  return {std::move(sizes)};
}

std::string ShapeFlagText(const DeclaredShape& shape) {
  if (shape.dimensions.empty()) return shape.is_exact ? "scalar" : "any";
  std::string text;
  for (const int64_t size : shape.dimensions) {
    text += Text(text.empty() ? "" : "x", size == 0 && !shape.is_exact ? "?" : Text(size));
  }
  return text;
}

}  // namespace nnhal::cli
