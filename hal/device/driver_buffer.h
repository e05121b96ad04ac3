// Memory that a device manages, so that one model's output feeds the next without leaving it.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "hal/base/memory.h"
#include "hal/model/request.h"
#include "hal/validation/model_interface.h"

namespace nnhal {

class PreparedModel;

// One input or output that a buffer may stand for.
struct BufferRole {
  int32_t model_index = 0;
  int32_t io_index = 0;
  float probability = 1;  // Of being used that way, in (0, 1].
};

// A buffer as a client asks for it, unchecked.
struct Allocation {
  Dimensions dimensions;  // Declared, and added to what the roles say.
  std::vector<std::shared_ptr<const PreparedModel>> models;
  std::vector<BufferRole> input_roles;
  std::vector<BufferRole> output_roles;

  // Lets one run have it as both an input and an output. The run reads what it holds, and leaves
  // the next value there, in place if it can.
  bool is_state = false;
};

// A role by the id of its model's interface.
using RoleSet = std::set<std::tuple<uint64_t, Direction, int32_t>>;

// An allocation that obeys the rules of docs/validation.md. Only ValidateAllocation makes one.
class ValidatedAllocation {
 public:
  const Allocation* operator->() const { return &allocation_; }

  // What all the roles and the dimensions say together. The shape may be partly unknown.
  const OperandInfo& operand() const { return operand_; }
  const RoleSet& roles() const { return roles_; }

 private:
  friend absl::StatusOr<ValidatedAllocation> ValidateAllocation(Allocation allocation);
  explicit ValidatedAllocation(Allocation allocation) : allocation_(std::move(allocation)) {}

  Allocation allocation_;
  OperandInfo operand_;
  RoleSet roles_;
};

absl::StatusOr<ValidatedAllocation> ValidateAllocation(Allocation allocation);

// It starts uninitialized. A successful CopyFrom, or a successful run that has it as an output,
// initializes it and sets its shape. A failed one makes it uninitialized again. Thread-safe.
class DriverBuffer {
 public:
  virtual ~DriverBuffer() = default;

  const OperandInfo& operand() const { return operand_; }
  bool is_state() const { return is_state_; }
  bool Serves(const ModelInterface& model, Direction direction, int32_t index) const {
    return roles_.contains({model.id, direction, index});
  }

  // For the roles of a model whose steps have roles here. Only before the buffer is first used.
  void AddRoles(const RoleSet& roles) { roles_.insert(roles.begin(), roles.end()); }

  // The memory's size must be exactly that of the data. `dimensions` may be empty if the buffer's
  // shape is fully known.
  virtual absl::Status CopyFrom(const Memory& source, const Dimensions& dimensions) = 0;
  virtual absl::Status CopyTo(const Memory& target) const = 0;

  // Makes it hold bytes of zero. `shape` is resolved, so a size of 0 makes it empty.
  virtual absl::Status Clear(const Dimensions& shape) = 0;

  // The shape of what it holds. An uninitialized buffer is a general failure, here and in CopyTo.
  virtual absl::StatusOr<Dimensions> GetShape() const = 0;

 protected:
  DriverBuffer(OperandInfo operand, RoleSet roles, bool is_state = false)
      : operand_(std::move(operand)), is_state_(is_state), roles_(std::move(roles)) {}

  // The rules of CopyFrom. Returns the shape of the data.
  absl::StatusOr<Dimensions> ValidateSource(const Memory& source,
                                            const Dimensions& dimensions) const;
  absl::Status ValidateTarget(const Memory& target, const Dimensions& shape) const;

  // The rule of Clear. Returns the size of the data.
  absl::StatusOr<int64_t> ValidateShape(const Dimensions& shape) const;

 private:
  const OperandInfo operand_;
  const bool is_state_;
  RoleSet roles_;
};

}  // namespace nnhal
