#include "hal/operations/general/random.h"

#include <string_view>
#include <utility>

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

template <Distribution kDistribution>
absl::Status ResolveRandom(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("state", {3}));
  NNHAL_ASSIGN_OR_RETURN(const int64_t generator, resolver.IntIn("generator", 0, 1));
  NNHAL_ASSIGN_OR_RETURN(Dimensions shape, resolver.Sizes("shape"));
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(RandomParameters{kDistribution, static_cast<RandomGenerator>(generator)});
  return absl::OkStatus();
}

template <Distribution kDistribution>
OperationSpec Random(OperationType type, std::string_view name, const TypeTable& types) {
  return {
      .type = type,
      .name = name,
      .op = Op::kRandom,
      .types = types,
      .signatures = {{{Parameter("shape", AnyIndex{}).Rank(1).TakesOpenValues(),
                       Data("state", kTensorUint64).Rank(1).Omissible(), Parameter("generator")},
                      {Data("output")}}},
      .resolve = ResolveRandom<kDistribution>,
      .takes_open_sizes = true};
}

}  // namespace

OperationFamily RandomOperations() {
  using enum Distribution;
  return {
      Random<kBits>(built_in::kRandomBits, "RANDOM_BITS",
                    {{kI32}, {kI64}, {kTensorUint32}, {kTensorUint64}}),
      Random<kUniform>(built_in::kRandomUniform, "RANDOM_UNIFORM", AllFloats()),
      Random<kNormal>(built_in::kRandomNormal, "RANDOM_NORMAL", AllFloats()),
  };
}

}  // namespace nnhal
