// What a device made of a model, for people to read. Nothing runs from it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace nnhal {

// Subgraphs are numbered as for SubgraphAt, and operations within their subgraph.
struct CommandDescription {
  std::string name;
  int64_t subgraph = -1;
  std::vector<int32_t> operations;  // More than one if they were fused.
  double work = 0;
};

struct LoopDescription {
  int64_t subgraph = -1;
  int32_t operation = 0;  // The WHILE.

  // "interpreted", "repeated", "unrolled", "closed form" or "endless".
  std::string treatment;

  std::optional<int64_t> trip_count;  // If it is the same in every run.
  std::string trips;                  // In words or as a formula, with the tests that are open.
  std::vector<std::string> forms;     // Of each carried value, such as "2n + 100" or "unknown".
  std::vector<std::string> notes;  // What was hoisted or became a view, or what stood in the way.
};

struct ModelDescription {
  // Commands whose shapes only a run supplies are missing, and so is their part of the arena.
  std::vector<CommandDescription> commands;
  int64_t arena_bytes = 0;  // The largest that any part of the model needs.
  bool is_complete = true;

  std::vector<LoopDescription> loops;

  // After the passes, as text. Sizes that only a run supplies are open in it.
  std::string graph;
};

// One command's part in one run. The passes of a loop are added up.
struct CommandTime {
  CommandDescription command;
  std::chrono::nanoseconds start{0};  // Of its first pass, from the start of the run.
  std::chrono::nanoseconds duration{0};
  int64_t passes = 1;
};

}  // namespace nnhal
