// Shape inference: from resolved inputs and parameter values to output shapes and typed parameters.
#pragma once

#include <any>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "hal/base/status.h"
#include "hal/model/activation.h"
#include "hal/model/size_table.h"
#include "hal/operations/arguments.h"
#include "hal/operations/general/layout.h"

namespace nnhal {

struct Resolution {
  std::vector<Dimensions> output_shapes;
  Activation activation = Activation::kNone;
  std::any parameters;
  double work = 0;  // As OperationSpec::work.
};

struct ResolveOptions {
  // NNAPI gives a result that has no axes the shape [1], and stored models rely on that. So a
  // result has rank 0 only if it is declared so, if a data input has rank 0, or if this is set.
  bool keeps_rank_zero = false;

  // Needed if an input has open sizes. Checks that involve one are left to the run, and no work is
  // estimated. An operation that cannot do with them gives Unimplemented.
  SizeTable* sizes = nullptr;
};

// Resolves an operation whose inputs have resolved shapes, and whose parameters all have values.
// The outputs are as declared, and the result is checked against them and against hal/limits.h.
// An error is InvalidArgument, and names the parameter or shape at fault.
absl::StatusOr<Resolution> Resolve(const Arguments& arguments, const ResolveOptions& options = {});

// What an OperationSpec::resolve function works with. Ranks and types already fit the signature.
// Dimensions may be zero. Every value is a private copy, so it stays as it was when checked.
class Resolver : public Arguments {
 public:
  const Dimensions& Shape(std::string_view name) const { return Input(name).dimensions; }

  SizeTable& sizes() const { return sizes_; }

  // The value of a parameter, or `fallback` if the operation does not have it. An index fits int32.
  int64_t Int(std::string_view name, int64_t fallback = 0) const;
  double Real(std::string_view name, double fallback = 0) const;
  bool Bool(std::string_view name) const { return Int(name) != 0; }

  // All elements of a tensor parameter. Empty if the operation does not have it.
  std::vector<int64_t> Ints(std::string_view name) const;

  // The same, if each must be at least 0, or else be open.
  absl::StatusOr<Dimensions> Sizes(std::string_view name) const;

  // Whether `value`, which the parameter has, is an open size and not a negative number.
  bool IsOpenValue(std::string_view name, int64_t value) const {
    return value < -1 && Find(name)->open_values != nullptr;
  }

  // An integer parameter that must lie in [min, max], or else be open.
  absl::StatusOr<int64_t> IntIn(std::string_view name, int64_t min, int64_t max,
                                int64_t fallback = 0) const;
  absl::StatusOr<int64_t> Positive(std::string_view name, int64_t fallback = 1) const {
    return IntIn(name, 1, INT32_MAX, fallback);
  }

  // A parameter in [-rank, rank), counted from the front.
  absl::StatusOr<int> Axis(std::string_view name, int rank, int64_t fallback = -1) const;

  // Fails unless the input `name` has this shape. An input that is absent passes.
  absl::Status ExpectShape(std::string_view name, const Dimensions& expected) const;

  // The same for one that is a scalar, or a tensor of any rank with one element.
  absl::Status ExpectOneElement(std::string_view name) const;

  Layout ReadLayout() const { return Bool(spec::kLayout.name) ? Layout::kNchw : Layout::kNhwc; }

  // Checks the spec::kActivation parameter, and makes it the node's activation.
  absl::Status ReadActivation();

  // A shape may be out of range, since Resolve checks it.
  void SetOutputShape(Dimensions shape) { SetOutputShape(0, std::move(shape)); }
  void SetOutputShape(size_t index, Dimensions shape);
  void SetActivation(Activation activation) { resolution_.activation = activation; }
  void SetParameters(std::any parameters) { resolution_.parameters = std::move(parameters); }

  // What has been set so far.
  const Resolution& resolution() const { return resolution_; }

 private:
  friend absl::StatusOr<Resolution> Resolve(const Arguments& arguments,
                                            const ResolveOptions& options);
  Resolver(const Arguments& arguments, SizeTable& sizes, bool keeps_rank_zero)
      : Arguments(arguments), sizes_(sizes), keeps_rank_zero_(keeps_rank_zero) {}

  absl::Status CopyParameterValues();
  absl::Status CheckOutputShapes() const;
  struct Value {
    double real;
    int64_t integer;
  };
  std::span<const Value> Values(std::string_view name) const;

  SizeTable& sizes_;
  const bool keeps_rank_zero_;
  absl::InlinedVector<Value, 24> values_;
  absl::InlinedVector<int32_t, 17> starts_;  // Of each input's values, and then their end.
  Resolution resolution_;
};

// Maps `axis` in [-rank, rank) to [0, rank). `what` names it in the error.
absl::StatusOr<int> NormalizeAxis(std::string_view what, int64_t axis, int rank);

// An OperationSpec::work for operations that pick a few elements from what may be a large input.
double OutputWork(const Resolver& resolver);

// A resolve function for operations whose output has the shape of their first input.
absl::Status KeepShape(Resolver& resolver);

}  // namespace nnhal
