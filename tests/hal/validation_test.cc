// The validator's rules that the conformance suite cannot put to every daemon.
#include <sys/mman.h>

#include "hal/device/driver_buffer.h"
#include "hal/limits.h"
#include "hal/validation/validated_model.h"
#include "hal/validation/validated_request.h"
#include "tests/support/status_matchers.h"

namespace nnhal {
namespace {

std::shared_ptr<Memory> FourBytes(int protection) {
  const auto whole = *Memory::CreateShared(4);
  return *Memory::MapShared(UniqueFd(dup(whole->fd())), 0, 4, protection);
}

// The absolute value of a constant in `pool`.
Model ModelOn(std::shared_ptr<const Memory> pool) {
  Model model;
  model.main = {.operands = {{Float32Tensor({1}), OperandLifetime::kConstantPool, {.length = 4}},
                             {Float32Tensor({1}), OperandLifetime::kSubgraphOutput},
                             {Float32Tensor({1}), OperandLifetime::kSubgraphInput}},
                .operations = {{OperationType::kAbs, {0}, {1}}},
                .inputs = {2},
                .outputs = {1}};
  model.pools = {std::move(pool)};
  return model;
}

// It copies nothing, and only asks the rules.
class CheckingBuffer final : public DriverBuffer {
 public:
  CheckingBuffer() : DriverBuffer(Float32Tensor({1}), {}) {}

  absl::Status CopyFrom(const Memory& source, const Dimensions& dimensions) override {
    return ValidateSource(source, dimensions).status();
  }
  absl::Status CopyTo(const Memory& target) const override { return ValidateTarget(target, {1}); }
  absl::Status Clear(const Dimensions& shape) override { return ValidateShape(shape).status(); }
  absl::StatusOr<Dimensions> GetShape() const override { return operand().dimensions; }
};

TEST(ValidationTest, AModelsPoolMustBeReadableMemory) {
  ASSERT_OK(ValidateModel(ModelOn(FourBytes(PROT_READ))));
  EXPECT_TRUE(IsRefused(ValidateModel(ModelOn(FourBytes(PROT_WRITE))), "pool 0 is not readable"));
  EXPECT_TRUE(IsRefused(ValidateModel(ModelOn(nullptr)), "pool 0 has no memory"));
}

TEST(ValidationTest, AKnownExtensionMustHaveTheOperandsType) {
  Model model = ModelOn(FourBytes(PROT_READ));
  model.extensions = {{"com.example.fft", 1}};
  model.main.operands[2].type = OperandType{ExtensionCode(1, 5)};
  std::vector<Extension> known = {{"com.example.fft", {{5, true, 8}}}};
  ASSERT_OK(ValidateModel(model, known));
  known[0].operand_types[0].id = 6;
  EXPECT_TRUE(IsRefused(ValidateModel(model, known), "com.example.fft has no operand type 5"));
}

TEST(ValidationTest, ARequestsPoolIsMemoryOrABufferAndNotBoth) {
  RequestPool pool;
  EXPECT_TRUE(IsRefused(ValidateRequest({.pools = {pool}}, {}), "either memory or a driver"));
  pool.memory = FourBytes(PROT_READ);
  pool.buffer = std::make_shared<CheckingBuffer>();
  EXPECT_TRUE(IsRefused(ValidateRequest({.pools = {pool}}, {}), "either memory or a driver"));
}

TEST(ValidationTest, ABuffersRolesAreLimited) {
  const Allocation allocation = {.models = {nullptr},
                                 .input_roles = std::vector<BufferRole>(kMaxBufferRoles + 1)};
  EXPECT_TRUE(IsRefused(ValidateAllocation(allocation), "at most 4096 models and roles"));
}

TEST(ValidationTest, ACopyRespectsTheMemorysProtection) {
  CheckingBuffer buffer;
  ASSERT_OK(buffer.CopyFrom(*FourBytes(PROT_READ), {}));
  ASSERT_OK(buffer.CopyTo(*FourBytes(PROT_WRITE)));
  EXPECT_TRUE(IsRefused(buffer.CopyFrom(*FourBytes(PROT_WRITE), {}), "not readable"));
  EXPECT_TRUE(IsRefused(buffer.CopyTo(*FourBytes(PROT_READ)), "not writable"));
}

}  // namespace
}  // namespace nnhal
