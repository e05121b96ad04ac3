#include "hal/validation/names.h"

#include <algorithm>
#include <vector>

#include "hal/base/text.h"

namespace nnhal {

std::string InputLabel(size_t index, const std::string& name) {
  return Text("input ", index, name.empty() ? "" : " " + Quoted(name));
}

std::string QuotedList(std::span<const std::string> names) {
  constexpr size_t kMostListed = 12;
  std::string list;
  for (const std::string& name : names.first(std::min(names.size(), kMostListed))) {
    list += (list.empty() ? "" : ", ") + Quoted(name);
  }
  if (names.size() > kMostListed) list += Text(" and ", names.size() - kMostListed, " more");
  return list.empty() ? "none" : list;
}

std::string NameList(std::span<const InterfaceOperand> operands) {
  std::vector<std::string> names;
  for (const InterfaceOperand& operand : operands) {
    if (!operand.name.empty()) names.push_back(operand.name);
  }
  if (names.empty()) return "";
  return Text(operands.size() == 1 ? "; it is " : "; they are ", QuotedList(names));
}

}  // namespace nnhal
