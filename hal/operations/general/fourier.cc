#include "hal/operations/general/fourier.h"

#include <any>
#include <cmath>
#include <utility>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

absl::Status ResolveDft(Resolver& resolver) {
  Dimensions shape = resolver.Shape("input");
  const auto rank = static_cast<int>(shape.size());
  if (!IsOpen(shape.back()) && shape.back() != 1 && shape.back() != 2) {
    return InvalidArgument("input must have a last axis of size 1 or 2, got ", shape.back());
  }
  DftParameters dft = {.inverse = resolver.Bool("inverse"),
                       .one_sided = resolver.Bool("one_sided")};
  NNHAL_ASSIGN_OR_RETURN(dft.axis, resolver.Axis("axis", rank));
  if (dft.axis == rank - 1) return InvalidArgument("axis cannot be the last, which has the parts");
  NNHAL_ASSIGN_OR_RETURN(dft.length, resolver.Positive("length"));
  shape[dft.axis] = dft.one_sided && !dft.inverse ? dft.length / 2 + 1 : dft.length;
  shape.back() = dft.one_sided && dft.inverse ? 1 : 2;
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(dft);
  return absl::OkStatus();
}

// The usual count for a fast transform is 5 n log n.
double DftWork(const Resolver& resolver) {
  const auto& dft = *std::any_cast<DftParameters>(&resolver.resolution().parameters);
  const Dimensions& output = resolver.resolution().output_shapes[0];
  const int64_t signals = ElementCount(output) / output[dft.axis] / output.back();
  const auto length = static_cast<double>(dft.length);
  return static_cast<double>(signals) * 5 * length * std::log2(2 * length);
}

}  // namespace

OperationFamily FourierOperations() {
  return {
      {.type = built_in::kDft,
       .name = "DFT",
       .op = Op::kDft,
       .types = AllFloats(),
       .signatures = {{{Data("input").Rank(2, kMaxRank), Parameter("axis"), Parameter("length"),
                        Parameter("inverse", kBool), Parameter("one_sided", kBool)},
                       {Data("output").Rank(2, kMaxRank)}}},
       .resolve = ResolveDft,
       .work = DftWork,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
