#include "client/cli/inputs/input_files.h"

#include <unistd.h>

#include <algorithm>

#include "client/cli/inputs/shape_flags.h"
#include "client/cli/results.h"
#include "hal/base/status.h"
#include "hal/validation/names.h"

namespace nnhal::cli {
namespace {

struct NamedFile {
  size_t input;
  std::string path;
};

// Both the name and the path may hold an equals sign.
absl::StatusOr<NamedFile> SplitName(const std::string& argument,
                                    std::span<const DeclaredInput> inputs) {
  const size_t first = argument.find('=');
  for (size_t sign = argument.rfind('='); sign > first; sign = argument.rfind('=', sign - 1)) {
    const absl::StatusOr<size_t> input = FindInput(argument.substr(0, sign), inputs);
    if (input.ok()) return NamedFile{*input, argument.substr(sign + 1)};
  }
  NNHAL_ASSIGN_OR_RETURN(const size_t input, FindInput(argument.substr(0, first), inputs),
                         Quoted(argument), " is not a file");
  return NamedFile{input, argument.substr(first + 1)};
}

absl::Status WrongCount(std::span<const DeclaredInput> inputs, size_t given,
                        std::span<const size_t> left) {
  std::string hint;
  if (!left.empty() && left.size() < inputs.size()) {
    hint = Text("; the first without a name or a --shape is ",
                InputLabel(left[0], inputs[left[0]].name), ", ");
  } else if (!left.empty()) {
    hint = inputs.size() == 1 ? "; it takes " : "; the first is ";
    if (!inputs[0].name.empty()) hint += Quoted(inputs[0].name) + ", ";
  }
  return InvalidArgument("the model needs ", Counted(std::ssize(inputs), "input"), ", got ", given,
                         hint, hint.empty() ? "" : DeclarationText(inputs[left[0]].info));
}

}  // namespace

absl::StatusOr<std::vector<std::optional<std::string>>> MatchInputFiles(
    std::span<const std::string> arguments, std::span<const DeclaredInput> inputs,
    std::span<const Dimensions> shapes) {
  std::vector<std::optional<std::string>> paths(inputs.size());
  std::vector<std::string> by_position;
  for (const std::string& argument : arguments) {
    if (argument.find('=') == std::string::npos || access(argument.c_str(), F_OK) == 0) {
      by_position.push_back(argument);
      continue;
    }
    NNHAL_ASSIGN_OR_RETURN(const NamedFile file, SplitName(argument, inputs));
    if (paths[file.input])
      return InvalidArgument("two files name ", InputLabel(file.input, inputs[file.input].name));
    paths[file.input] = file.path;
  }
  std::vector<size_t> left;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!paths[i]) left.push_back(i);
  }
  if (left.size() > by_position.size())
    std::erase_if(left, [&](size_t i) { return !shapes[i].empty(); });
  if (left.size() != by_position.size()) return WrongCount(inputs, arguments.size(), left);
  for (size_t i = 0; i < left.size(); ++i) paths[left[i]] = by_position[i];
  return paths;
}

}  // namespace nnhal::cli
