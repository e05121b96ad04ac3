// The rules about pools, requests and options, and about values that validation leaves for later.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>

#include "hal/model/elements.h"
#include "tests/vts/harness/graph_builder.h"
#include "tests/vts/validation/rules.h"

namespace nnhal::vts {
namespace {

using enum OperationType;
using std::chrono::nanoseconds;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int64_t kFileBytes = 8192;
constexpr int64_t kFourGiB = int64_t{1} << 32;

// Offers part of a new memfd of kFileBytes.
void Offer(Attempt& a, int64_t offset, int64_t size, int protection = kReadWrite,
           int seals = F_SEAL_SHRINK) {
  UniqueFd fd(memfd_create("nnhal-vts", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (ftruncate(fd.get(), kFileBytes) != 0 || fcntl(fd.get(), F_ADD_SEALS, seals) != 0) fd = {};
  a.file = {std::move(fd), offset, size, protection};
}

void OfferPipe(Attempt& a) {
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) == 0) close(ends[1]);
  a.file = {UniqueFd(ends[0]), 0, 1, PROT_READ};
}

std::vector<RuleRow> PoolRows() {
  return {
      {"M16", "whole_file", [](Attempt& a) { Offer(a, 0, kFileBytes); }, kAllowed},
      {"M16", "end_of_a_file", [](Attempt& a) { Offer(a, kFileBytes - 4, 4, PROT_READ); },
       kAllowed},
      {"M16", "empty_pool", [](Attempt& a) { Offer(a, 0, 0); }, "size must be above 0, got 0"},
      {"M16", "executable_pool", [](Attempt& a) { Offer(a, 0, 4, PROT_READ | PROT_EXEC); },
       "may hold only read and write"},
      {"M1", "negative_pool_size", [](Attempt& a) { Offer(a, 0, -1); }, "above 0, got -1"},
      {"M1", "negative_pool_offset", [](Attempt& a) { Offer(a, -4096, 4); }, "outside its file"},
      {"R2", "descriptor_of_a_pipe", OfferPipe, "must be a memfd"},
      {"H5", "pool_larger_than_its_file", [](Attempt& a) { Offer(a, 0, kFileBytes + 1); },
       "lies outside its file of 8192 bytes"},
      {"H5", "pool_past_its_file", [](Attempt& a) { Offer(a, kFileBytes - 4, 8); },
       "lies outside its file of 8192 bytes"},
      {"H5", "pool_whose_end_wraps", [](Attempt& a) { Offer(a, INT64_MAX, 4096); },
       "lies outside its file"},
      {"H5", "file_that_can_shrink", [](Attempt& a) { Offer(a, 0, 4, kReadWrite, F_SEAL_GROW); },
       "sealed with F_SEAL_SHRINK"},
      {"H5", "access_that_the_file_denies",
       [](Attempt& a) { Offer(a, 0, 4, kReadWrite, F_SEAL_SHRINK | F_SEAL_WRITE); },
       "does not allow the access"},
  };
}

// Moves an argument so that its last byte is `past` bytes beyond the last of its pool.
void MoveToTheEnd(Attempt& a, DataLocation& location, int64_t past) {
  location.offset = a.request.pools[location.pool_index].memory->size() - location.length + past;
}

std::vector<RuleRow> LocationRows() {
  return {
      {"R1", "as_written", [](Attempt&) {}, kAllowed},
      {"R1", "too_few_inputs", [](Attempt& a) { a.request.inputs.pop_back(); },
       "the model has 2 inputs, but the request has 1"},
      {"R1", "too_many_inputs", [](Attempt& a) { a.request.inputs.push_back(a.request.inputs[0]); },
       "the model has 2 inputs, but the request has 3"},
      {"R1", "too_many_outputs", [](Attempt& a) { a.request.outputs.push_back({true}); },
       "the model has 2 outputs, but the request has 3"},
      {"R1", "negative_pool_index", [](Attempt& a) { a.input(0).pool_index = -1; },
       "input 0: the pool index is negative"},
      {"R1", "negative_offset", [](Attempt& a) { a.output(0).offset = -8; },
       "output 0: the offset must be 0 to"},
      {"R1", "negative_padding", [](Attempt& a) { a.output(0).padding = -8; },
       "output 0: the padding must be 0 to"},
      {"R4", "missing_pool", [](Attempt& a) { a.input(1).pool_index = 2; },
       "input 1: there is no pool 2 among 2"},
      {"R4", "no_pools", [](Attempt& a) { a.request.pools.clear(); }, "there is no pool 0 among 0"},
      {"R4", "input_past_its_pool", [](Attempt& a) { MoveToTheEnd(a, a.input(1), 4); },
       "lie outside pool 0"},
      {"R4", "output_past_its_pool", [](Attempt& a) { MoveToTheEnd(a, a.output(1), 4); },
       "lie outside pool 1"},
      {"R4", "padding_past_its_pool",
       [](Attempt& a) {
         MoveToTheEnd(a, a.output(1), 0);
         a.output(1).padding = 1;
       },
       "lie outside pool 1"},
      {"R4", "end_that_wraps", [](Attempt& a) { a.input(0).padding = kFourGiB - 8; },
       "lie outside pool 0"},
      {"R4", "output_at_the_very_end", [](Attempt& a) { MoveToTheEnd(a, a.output(1), 0); },
       kAllowed},
      {"R9", "short_input", [](Attempt& a) { a.input(0).length = 4; },
       "needs 8 bytes, got length 4"},
      {"R9", "short_output", [](Attempt& a) { a.output(0).length = 4; },
       "needs 8 bytes, got length 4"},
      {"R9", "long_output", [](Attempt& a) { a.output(0).length = 12; },
       "needs 8 bytes, got length 12"},
      {"R9", "spare_room_as_padding", [](Attempt& a) { a.output(0).padding = 4; }, kAllowed},
      {"H3", "misaligned_input", [](Attempt& a) { a.input(0).offset += 2; },
       "must be multiples of 4"},
      {"H3", "misaligned_output", [](Attempt& a) { a.output(0).offset += 1; },
       "must be multiples of 4"},
  };
}

// Lists `pool` as pool 2, and puts `location` at `offset` in it.
void MoveToNewEntry(Attempt& a, DataLocation& location, RequestPool pool, int64_t offset) {
  a.request.pools.push_back(std::move(pool));
  location.pool_index = 2;
  location.offset = offset;
}

std::vector<RuleRow> SharingRows() {
  return {
      {"R10", "outputs_overlap", [](Attempt& a) { a.output(1).offset = a.output(0).offset + 4; },
       "output 1 overlaps output 0"},
      {"R10", "output_on_an_input", [](Attempt& a) { a.input(0) = a.output(1); }, "overlaps"},
      {"R10", "output_on_a_constant",
       [](Attempt& a) { MoveToNewEntry(a, a.output(0), a.model.pools[0], 0); },
       "output 0 overlaps a constant"},
      {"R10", "outputs_touch", [](Attempt& a) { a.output(1).offset = a.output(0).offset + 8; },
       kAllowed},
      {"R10", "inputs_overlap", [](Attempt& a) { a.input(1) = a.input(0); }, kAllowed},
      {"H5", "read_only_outputs",
       [](Attempt& a) { a.request.pools[1] = ReadOnlyView(*a.request.pools[1].memory).value(); },
       "output 0: pool 1 is not writable"},
      {"H4", "pool_listed_twice",
       [](Attempt& a) { MoveToNewEntry(a, a.output(1), a.request.pools[1], a.output(0).offset); },
       "overlaps output"},
      {"H4", "file_under_two_descriptors",
       [](Attempt& a) {
         const Memory& pool = *a.request.pools[1].memory;
         UniqueFd fd(fcntl(pool.fd(), F_DUPFD_CLOEXEC, 0));
         MoveToNewEntry(a, a.input(0),
                        Memory::MapShared(std::move(fd), a.output(0).offset, 8, PROT_READ).value(),
                        0);
       },
       "overlaps"},
      {"H4", "pool_listed_twice_without_overlap",
       [](Attempt& a) { MoveToNewEntry(a, a.output(1), a.request.pools[1], a.output(1).offset); },
       kAllowed},
  };
}

void Forget(Attempt& a, int32_t operand) { a.operand(operand).dimensions = {0}; }

void GiveShape(Attempt& a, const Dimensions& in_model, const Dimensions& in_request) {
  a.operand(kX).dimensions = in_model;
  a.request.inputs[0].dimensions = in_request;
}

std::vector<RuleRow> ShapeRows() {
  return {
      {"R5", "empty_output",
       [](Attempt& a) {
         Forget(a, kFirst);
         a.output(0).length = 0;
       },
       "output 0: the length must be above 0"},
      {"R6", "another_rank", [](Attempt& a) { GiveShape(a, {2}, {1, 2}); },
       "shape [1, 2] does not repeat the model's [2]"},
      {"R6", "another_size",
       [](Attempt& a) {
         GiveShape(a, {2}, {1});
         a.input(0).length = 4;
       },
       "shape [1] does not repeat the model's [2]"},
      {"R6", "zero_for_a_known_size", [](Attempt& a) { a.request.outputs[0].dimensions = {0}; },
       "shape [0] does not repeat the model's [2]"},
      {"R6", "shape_repeated", [](Attempt& a) { GiveShape(a, {2}, {2}); }, kAllowed},
      {"R7", "input_size_not_given", [](Attempt& a) { GiveShape(a, {0}, {}); },
       "input 0: needs a fully known shape"},
      {"R7", "input_rank_not_given", [](Attempt& a) { GiveShape(a, {}, {}); },
       "input 0: needs a fully known shape"},
      {"R7", "input_size_given_as_zero", [](Attempt& a) { GiveShape(a, {0}, {0}); },
       "input 0: needs a fully known shape"},
      {"R7", "input_size_given", [](Attempt& a) { GiveShape(a, {0}, {2}); }, kAllowed},
      {"R7", "input_rank_given", [](Attempt& a) { GiveShape(a, {}, {2}); }, kAllowed},
      {"R8", "unknown_output_size", [](Attempt& a) { Forget(a, kFirst); }, kAllowed},
      {"R8", "unknown_output_rank", [](Attempt& a) { a.operand(kFirst).dimensions = {}; },
       kAllowed},
      {"R8", "negative_output_size",
       [](Attempt& a) {
         Forget(a, kFirst);
         a.request.outputs[0].dimensions = {-1};
       },
       "output 0: shape [-1] has a dimension outside"},
      {"R9", "long_output_of_unknown_size",
       [](Attempt& a) {
         Forget(a, kFirst);
         a.output(0).length = 13;
       },
       kAllowed},
      {"H1", "input_whose_size_wraps", [](Attempt& a) { GiveShape(a, {0}, {(1 << 30) + 2}); },
       "above the limit of 4 GiB"},
      {"H9", "required_input_omitted", [](Attempt& a) { a.request.inputs[0] = {true}; },
       "input 0: is required, but has no value"},
  };
}

std::vector<RuleRow> PrepareRows() {
  return {
      {"C1", "unknown_preference", [](Attempt& a) { a.prepare.preference = Preference{3}; },
       "the preference must be 0 to 2, got 3"},
      {"C1", "low_power", [](Attempt& a) { a.prepare.preference = Preference::kLowPower; },
       kAllowed},
      {"C1", "sustained_speed",
       [](Attempt& a) { a.prepare.preference = Preference::kSustainedSpeed; }, kAllowed},
      {"C2", "priority_of_the_c_api", [](Attempt& a) { a.prepare.priority = Priority{100}; },
       "the priority must be 0 to 2, got 100"},
      {"C2", "low", [](Attempt& a) { a.prepare.priority = Priority::kLow; }, kAllowed},
      {"C2", "high", [](Attempt& a) { a.prepare.priority = Priority::kHigh; }, kAllowed},
      {"C3", "negative_prepare_deadline",
       [](Attempt& a) { a.prepare.deadline = Deadline(nanoseconds(-2)); }, "deadline is negative"},
      {"C3", "past_prepare_deadline", [](Attempt& a) { a.prepare.deadline = BootClock::now(); },
       kAllowed},
      {"C3", "distant_prepare_deadline",
       [](Attempt& a) { a.prepare.deadline = kNoDeadline - nanoseconds(1); }, kAllowed},
  };
}

std::vector<RuleRow> RunOptionRows() {
  return {
      {"C3", "negative_run_deadline",
       [](Attempt& a) { a.execute.deadline = Deadline(nanoseconds(-2)); }, "deadline is negative"},
      {"C3", "past_run_deadline", [](Attempt& a) { a.execute.deadline = BootClock::now(); },
       kAllowed},
      {"C3", "distant_run_deadline",
       [](Attempt& a) { a.execute.deadline = kNoDeadline - nanoseconds(1); }, kAllowed},
      {"C4", "negative_loop_timeout", [](Attempt& a) { a.execute.loop_timeout = nanoseconds(-2); },
       "the loop timeout must be 0 to 15000000000 ns, got -2"},
      {"C4", "loop_timeout_too_long",
       [](Attempt& a) { a.execute.loop_timeout = kMaxLoopTimeout + nanoseconds(1); },
       "got 15000000001"},
      {"C4", "longest_loop_timeout", [](Attempt& a) { a.execute.loop_timeout = kMaxLoopTimeout; },
       kAllowed},
  };
}

TestCase Transpose(const Value& permutation) {
  return {.main = SingleOperation(kTranspose, {F32({2, 3}, Iota(6)), permutation},
                                  {F32({3, 2}, {1, 4, 2, 5, 3, 6})})};
}

// For a TRANSPOSE whose request omits the permutation.
std::vector<RuleRow> OmissionRows() {
  return {
      {"R3", "optional_input_omitted", [](Attempt&) {}, kAllowed},
      {"R3", "omitted_with_a_length", [](Attempt& a) { a.input(1).length = 8; },
       "input 1: an argument with no value takes no location"},
      {"R3", "omitted_with_padding", [](Attempt& a) { a.input(1).padding = 8; },
       "input 1: an argument with no value takes no location"},
      {"R3", "omitted_with_a_shape", [](Attempt& a) { a.request.inputs[1].dimensions = {2}; },
       "input 1: an argument with no value takes no location or dimensions"},
  };
}

void SpoilPermutation(Attempt& a) { StoreAs<int32_t>(a.model.pools[0]->data(), 0, 1000); }

std::vector<RuleRow> IllegalValueRows() {
  return {
      {"H11", "illegal_activation",
       [](Attempt& a) {
         StoreAs<int32_t>(a.model.operand_values.data() + a.operand(kFuse).location.offset, 0, 9);
       },
       "got 9"},
      {"H11", "wrong_output_shape", [](Attempt& a) { a.operand(kFirst).dimensions = {2, 1}; },
       "[2, 1]"},
      {"H11", "wrong_temporary_shape", [](Attempt& a) { a.operand(kSum).dimensions = {1}; }, "[1]"},
  };
}

// A column of 2^16 and a row of 2^16 broadcast to 16 GiB.
TestCase HugeBroadcast() {
  return {.main = SingleOperation(kAdd, {F32({1 << 16, 1}, {0}), F32({1, 1 << 16}, {0}), 0},
                                  {F32({0, 0})})};
}

}  // namespace

std::vector<RuleTable> RequestRules() {
  const TestCase with_scalar_input = {
      .main = SingleOperation(kAdd, {F32({1}, {1}), F32({1}, {2}), Value(0).AsInput()},
                              {F32({1}, {3})})};
  const TestCase pooled_permutation = Transpose(Ints({1, 0}).InPool());
  return {
      {Stage::kHandOver, ThreeAdds(), PoolRows(), /*needs_shared_memory=*/true},
      {Stage::kRun, ThreeAdds(), LocationRows()},
      {Stage::kRun, ThreeAdds(), SharingRows(), /*needs_shared_memory=*/true},
      {Stage::kRun, ThreeAdds(), ShapeRows()},
      {Stage::kPrepare, ThreeAdds(), PrepareRows()},
      {Stage::kRun, ThreeAdds(), RunOptionRows()},
      {Stage::kRun, Transpose(I32({2})), OmissionRows()},
      {Stage::kRun,
       with_scalar_input,
       {{"H8", "scalar_with_a_shape", [](Attempt& a) { a.request.inputs[2].dimensions = {1}; },
         "INT32 has no dimensions, got [1]"}}},
      {Stage::kAfterValidation, ThreeAdds(), IllegalValueRows()},
      {Stage::kAfterValidation,
       HugeBroadcast(),
       {{"H1", "huge_inferred_shape", [](Attempt&) {}, "above the limit of 4 GiB"}}},
      {Stage::kAfterValidation,
       pooled_permutation,
       {{"H6", "illegal_pool_constant", SpoilPermutation, "1000"}}},
      {Stage::kRun,
       pooled_permutation,
       {{"H6", "pool_constant_changed_after_prepare",
         [](Attempt& a) { a.after_prepare = SpoilPermutation; }, kAllowed}}},
  };
}

}  // namespace nnhal::vts
