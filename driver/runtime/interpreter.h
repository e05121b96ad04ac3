// Walks a ModelPlan: binds memory for each segment and submits it, and steps through IF and WHILE.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "driver/compile/model_plan.h"
#include "driver/loops/loop_runner.h"
#include "driver/runtime/buffer_pool.h"
#include "driver/runtime/program_run.h"
#include "driver/runtime/scheduler.h"
#include "driver/runtime/value.h"
#include "hal/device/loop_stepping.h"
#include "hal/device/options.h"

namespace nnhal::driver {

// The state of one run. It is reused for later runs, which then allocate nothing if the model is
// static. After a failure it must be dropped. All that it is given outlives it.
class Interpreter {
 public:
  Interpreter(const ModelPlan& plan, Backend& backend, const Ticket& ticket, Borrower& borrower);

  BufferPool& buffers() { return buffers_; }

  // The main subgraph's arguments. Set all before Run, and read the outputs afterwards.
  Value& input(size_t index) { return main_.values[main_.plan.inputs[index]]; }
  Value& output(size_t index) { return main_.values[main_.plan.outputs[index]]; }

  // If an output turns out to have too little room, the outputs may get only their shapes. When
  // outputs may spill, that happens only if it is known before anything has been computed.
  // `profiler` may be null.
  absl::Status Run(const ExecuteOptions& options, Profiler* profiler);

  // Whether the last run got only the shapes, and whether it wrote any memory.
  bool has_only_shapes() const { return has_only_shapes_; }
  bool has_computed() const { return has_computed_; }

  // How long the last run had the device, if it was asked to measure.
  std::chrono::nanoseconds time_on_device() const { return time_on_device_; }

  // The rest is for a LoopRunner, during a run. Subgraphs are indexes into ModelPlan::referenced,
  // and `loop_deadline` is the earliest timeout of the loops around the call, by `clock`.
  const LoopClock& clock() const { return clock_; }
  const ExecuteOptions& options() const { return *options_; }
  const RunSettings& settings() const { return settings_; }

  // For errors within it.
  const std::string& ContextOf(int64_t subgraph) const {
    return plan_.referenced[subgraph].context;
  }

  // Whether the subgraph's declared shapes allow these inputs.
  bool Accepts(int64_t subgraph, std::span<const Value> inputs) const;

  // Sets the first of `outputs`, which may overlap `inputs`.
  absl::Status Call(int64_t subgraph, std::span<const Value> inputs, std::span<Value> outputs,
                    Deadline loop_deadline);
  absl::StatusOr<bool> Test(int64_t condition, std::span<const Value> inputs,
                            Deadline loop_deadline);

  // Has the next call compute one of its outputs at `place`, if it fits there.
  void PlaceOutput(int64_t subgraph, size_t output, Value place);

  // For a subgraph that is one segment, with no static program.
  absl::StatusOr<std::shared_ptr<const Program>> ProgramFor(int64_t subgraph,
                                                            const Segment& segment,
                                                            std::span<const Value> inputs);

  // Takes turns on the device, until one says that it was the last.
  absl::Status Schedule(Scheduler::TakeTurn take_turn,
                        Scheduler::Kind kind = Scheduler::Kind::kUnlikeAnyOther);

 private:
  // No subgraph reaches itself, so one frame for each is enough.
  struct Frame {
    explicit Frame(const SubgraphPlan& subgraph);

    // Stores `value`, if the operand's declared shape allows it.
    absl::Status Assign(int32_t operand, Value value);

    absl::Status Enter(std::span<const Value> inputs);
    void Release(std::span<const int32_t> operands);

    const SubgraphPlan& plan;
    OperandMap<Value> values;
    std::vector<Value> arguments;  // Of the IF or WHILE in progress.
  };

  absl::Status RunSteps(Frame& frame, Deadline loop_deadline);
  absl::Status RunSegment(Frame& frame, const Segment& segment, bool ends_the_run);
  absl::Status RunControlFlow(Frame& frame, const ControlFlowStep& step, Deadline loop_deadline);
  absl::Status RunLoop(const WhileStep& step, std::vector<Value>& values, Deadline loop_deadline);

  absl::Status DescribeInputs(const Frame& frame, const SegmentOutline& outline);
  absl::Status RunProgram(Frame& frame, const SegmentOutline& outline, const Program& program);
  const Buffer* FindUpdated(const Frame& frame, const SegmentOutline& outline,
                            const Program& program, size_t output) const;
  absl::Status Submit(const Program& program);

  const ModelPlan& plan_;
  const Backend& backend_;
  const Ticket& ticket_;
  BufferPool buffers_;
  Frame main_;
  std::vector<Frame> referenced_;
  std::vector<std::optional<loops::LoopRunner>> runners_;  // By loop.
  const std::vector<const SegmentOutline*> last_readers_;  // As FindLastReaders gives them.
  const ExecuteOptions* options_ = nullptr;
  bool has_only_shapes_ = false;
  bool has_computed_ = false;
  std::vector<Hint> hints_;
  RunSettings settings_;
  LoopClock clock_;
  std::chrono::nanoseconds time_on_device_{0};
  std::chrono::nanoseconds clocked_{0};  // By the device itself, in the latest job.

  // Kept for their capacity.
  std::vector<Binding> bindings_;
  std::vector<LoweringInput> segment_inputs_;
};

}  // namespace nnhal::driver
