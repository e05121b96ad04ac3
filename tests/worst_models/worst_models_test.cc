// Starts each worst model on the backends that compute in this process, and abandons it.
#include "tests/worst_models/worst_models.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>

#include "driver/driver.h"
#include "hal/base/checkpoint.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/table.h"
#include "tests/driver/watched_backend.h"
#include "tests/support/status_matchers.h"
#include "vendor/cpu/cpu_backend.h"
#include "vendor/reference/reference_backend.h"

namespace {
thread_local int64_t heap_bytes = 0;  // What this thread has allocated, less what it has freed.
}  // namespace

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  void* block = std::malloc(size);
  heap_bytes += static_cast<int64_t>(malloc_usable_size(block));
  return block;
}
void* operator new(size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept {
  heap_bytes -= static_cast<int64_t>(malloc_usable_size(block));
  std::free(block);
}
void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }

namespace nnhal::worst {
namespace {

constexpr int32_t kSide = 4096;

// Room for a kernel's small temporaries, and for the tables that a process makes once.
constexpr int64_t kMostUnchargedBytes = 160 << 10;

// Counts the polls within submissions, and abandons the run at the last.
class AbandoningBackend final : public WatchedBackend {
 public:
  AbandoningBackend(std::shared_ptr<Backend> inner, int64_t polls)
      : WatchedBackend(std::move(inner)), polls_left_(polls) {}

  void Submit(const Submission& submission, Fence& done) override {
    const auto uncharged = [&] { return heap_bytes - memory.used(); };
    const int64_t before = uncharged();
    const auto poll = [&] {
      most_uncharged = std::max(most_uncharged, uncharged() - before);
      return --polls_left_ > 0 ? absl::OkStatus() : absl::CancelledError("that is enough");
    };
    const Supervisor supervisor(poll);
    inner_->Submit(submission, done);
  }

  const Quota memory{"the quota", int64_t{8} << 30};
  int64_t most_uncharged = 0;  // On the heap, at any poll.

 private:
  int64_t polls_left_;
};

absl::Status RunOn(const std::shared_ptr<AbandoningBackend>& backend, const WorstModel& worst) {
  static const std::shared_ptr<Memory> zeros = *Memory::CreatePrivate(InputPoolBytes(kSide));
  static const std::shared_ptr<Memory> results = *Memory::CreatePrivate(OutputPoolBytes(kSide));
  NNHAL_ASSIGN_OR_RETURN(const ValidatedModel model, worst.build(kSide));
  const auto device = driver::CreateDevice(backend, reference::CreateBackend());
  NNHAL_ASSIGN_OR_RETURN(const auto prepared,
                         device->Prepare(model, {.tenant = {.memory = backend->memory}}));
  const ModelInterface& interface = prepared->interface();
  NNHAL_ASSIGN_OR_RETURN(const ValidatedRequest request,
                         ValidateRequest(RequestFor(interface, zeros, results), interface));
  return prepared->Execute(request, {}).status();
}

void ExpectAllToBeAbandoned(const std::shared_ptr<Backend>& inner, int64_t polls) {
  for (const WorstModel& worst : WorstModels()) {
    SCOPED_TRACE(worst.name);
    const auto backend = std::make_shared<AbandoningBackend>(inner, polls);
    const absl::Status status = RunOn(backend, worst);
    const bool is_instant = worst.type == OperationType::kRank || worst.type == built_in::kShape;
    EXPECT_EQ(status.code(), is_instant ? absl::StatusCode::kOk : absl::StatusCode::kCancelled)
        << status;
    EXPECT_LE(backend->most_uncharged, kMostUnchargedBytes);
    EXPECT_EQ(backend->memory.used(), 0);
  }
}

TEST(WorstModelsTest, EveryOperationHasOne) {
  const std::vector<WorstModel> models = WorstModels();
  for (const auto& table : {NnapiOperations(), BuiltInOperations()}) {
    for (const OperationSpec& spec : table) {
      EXPECT_GT(std::ranges::count(models, spec.type, &WorstModel::type), 0) << spec.name;
    }
  }
}

TEST(WorstModelsTest, ReferenceAbandonsEachAndChargesWhatItTakes) {
  ExpectAllToBeAbandoned(reference::CreateBackend(), /*polls=*/200);
}

TEST(WorstModelsTest, CpuAbandonsEachAndChargesWhatItTakes) {
  ExpectAllToBeAbandoned(cpu::CreateBackend({.threads = 1}), /*polls=*/8);
}

}  // namespace
}  // namespace nnhal::worst
