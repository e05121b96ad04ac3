#include "client/plan/bundles.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "client/plan/survey.h"
#include "hal/base/status.h"

namespace nnhal::plan {
namespace {

constexpr int32_t kNone = -1;

using Operations = std::vector<int32_t>;
using Edges = std::vector<Operations>;  // By operation.

// Depth first, with a stack of its own, since a path may be as long as the model.
Operations FinishingOrder(const Edges& edges) {
  Operations order;
  std::vector<bool> is_seen(edges.size());
  std::vector<std::pair<int32_t, size_t>> path;
  const auto visit = [&](int32_t node) {
    if (!is_seen[node]) path.emplace_back(node, 0);
    is_seen[node] = true;
  };
  for (int32_t root = 0; root < std::ssize(edges); ++root) {
    for (visit(root); !path.empty();) {
      auto& [node, followed] = path.back();
      if (followed < edges[node].size()) {
        visit(edges[node][followed++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

// Labels each node with one of its strongly connected component, by Kosaraju's algorithm.
Operations LabelComponents(const Edges& edges) {
  Edges reversed(edges.size());
  for (int32_t from = 0; from < std::ssize(edges); ++from) {
    for (const int32_t to : edges[from]) reversed[to].push_back(from);
  }
  Operations labels(edges.size(), kNone);
  const Operations order = FinishingOrder(edges);
  for (const int32_t root : std::views::reverse(order)) {
    for (Operations open = {root}; !open.empty();) {
      const int32_t node = open.back();
      open.pop_back();
      if (labels[node] != kNone) continue;
      labels[node] = root;
      open.insert(open.end(), reversed[node].begin(), reversed[node].end());
    }
  }
  return labels;
}

class Bundler {
 public:
  Bundler(const Subgraph& subgraph, std::span<const Place> places, Survey& survey)
      : subgraph_(subgraph), places_(places), survey_(survey) {}

  Bundles Run() {
    for (Place device = 0; device < survey_.device_count(); ++device) AddGroupsOf(device);
    if (groups_.empty()) return {};
    Bundles bundles = Join();
    for (Place device = 0; device < survey_.device_count(); ++device) {
      if (WithdrawNeedlessGroups(device, bundles)) bundles = Join();
    }
    for (const Operations& members : MembersOf(bundles)) {
      for (Place device = 0; device < survey_.device_count(); ++device)
        DeclineUnlessWhole(device, members);
    }
    return bundles;
  }

 private:
  struct Group {
    Place device;
    Operations members;
  };

  int32_t count() const { return static_cast<int32_t>(places_.size()); }

  // A group's number is a device's word, so it serves only as a name.
  void AddGroupsOf(Place device) {
    if (!survey_.HasAsked(device)) return;
    std::map<int32_t, Operations> by_number;
    for (int32_t index = 0; index < count(); ++index) {
      const std::optional<int32_t> number = survey_.Verdict(device, index).group;
      if (number && places_[index] != kWithReaders) by_number[*number].push_back(index);
    }
    for (auto& [number, members] : by_number) {
      DeclineUnlessWhole(device, members);
      if (members.size() > 1 && survey_.Supports(device, members[0])) {
        groups_.push_back({device, std::move(members)});
      }
    }
  }

  int32_t FirstDeclined(Place device, const Operations& members) const {
    const auto found =
        std::ranges::find_if(members, [&](int32_t i) { return !survey_.Supports(device, i); });
    return found != members.end() ? *found : kNone;
  }

  void DeclineUnlessWhole(Place device, const Operations& members) {
    const int32_t declined = FirstDeclined(device, members);
    if (declined == kNone) return;
    const std::string reason =
        Text("it must stay with ", OperationLabel(subgraph_, declined), ", which is not supported");
    for (const int32_t index : members) survey_.Decline(device, index, reason);
  }

  // With each group made a ring, the bundles are the strongly connected components.
  Bundles Join() const {
    Edges edges(count());
    Operations writers(subgraph_.operands.size(), kNone);
    for (int32_t index = 0; index < count(); ++index) {
      for (const int32_t operand : subgraph_.operations[index].inputs) {
        if (writers[operand] != kNone) edges[writers[operand]].push_back(index);
      }
      for (const int32_t operand : subgraph_.operations[index].outputs) writers[operand] = index;
    }
    for (const auto& [device, members] : groups_) {
      int32_t previous = members.back();
      for (const int32_t index : members) edges[std::exchange(previous, index)].push_back(index);
    }
    return Bundles(LabelComponents(edges));
  }

  // Of those with more than one.
  std::vector<Operations> MembersOf(const Bundles& bundles) const {
    std::vector<Operations> all;
    for (int32_t first = 0; first < count(); ++first) {
      if (bundles.First(first) != first || bundles.Next(first) == Bundles::kEnd) continue;
      Operations& members = all.emplace_back();
      for (int32_t i = first; i != Bundles::kEnd; i = bundles.Next(i)) members.push_back(i);
    }
    return all;
  }

  bool HasAnotherTaker(Place device, int32_t operation) const {
    for (Place other = 0; other < survey_.device_count(); ++other) {
      if (other != device && survey_.Supports(other, operation)) return true;
    }
    return false;
  }

  // A group is of no use in a bundle that its device cannot take. If others can run its operations
  // it is given up, and the bundle may come apart. Returns whether any was.
  bool WithdrawNeedlessGroups(Place device, const Bundles& bundles) {
    std::vector<bool> is_taken(count());
    for (const Operations& members : MembersOf(bundles)) {
      is_taken[members[0]] = FirstDeclined(device, members) == kNone;
    }
    const auto is_needless = [&](const Group& group) {
      return group.device == device && !is_taken[bundles.First(group.members[0])] &&
             std::ranges::all_of(group.members,
                                 [&](int32_t i) { return HasAnotherTaker(device, i); });
    };
    for (const Group& group : groups_) {
      if (!is_needless(group)) continue;
      for (const int32_t index : group.members) {
        survey_.Decline(device, index, "its group is tied to operations that are not supported");
      }
    }
    return std::erase_if(groups_, is_needless) > 0;
  }

  const Subgraph& subgraph_;
  const std::span<const Place> places_;
  Survey& survey_;
  std::vector<Group> groups_;  // Those that their devices support.
};

}  // namespace

Bundles::Bundles(std::span<const int32_t> labels)
    : first_(labels.size()), next_(labels.size(), kEnd) {
  std::vector<int32_t> last(labels.size(), kEnd);  // By label.
  for (int32_t index = 0; index < std::ssize(labels); ++index) {
    const int32_t previous = std::exchange(last[labels[index]], index);
    first_[index] = previous == kEnd ? index : first_[previous];
    if (previous != kEnd) next_[previous] = index;
  }
}

Bundles FormBundles(const Subgraph& subgraph, std::span<const Place> places, Survey& survey) {
  return Bundler(subgraph, places, survey).Run();
}

}  // namespace nnhal::plan
