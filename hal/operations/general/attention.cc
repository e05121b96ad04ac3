#include "hal/operations/general/attention.h"

#include "hal/operations/built_in_types.h"
#include "hal/operations/families.h"
#include "hal/operations/general/real_parameters.h"
#include "hal/operations/resolver.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

absl::Status ExpectBroadcastsTo(const Resolver& resolver, std::string_view name,
                                const Dimensions& shape) {
  if (!resolver.Has(name)) return absl::OkStatus();
  const absl::StatusOr<Dimensions> both = resolver.sizes().Broadcast(resolver.Shape(name), shape);
  if (both.ok() && MayBeEqual(*both, shape)) return absl::OkStatus();
  return InvalidArgument(name, " must broadcast to ", resolver.sizes().Text(shape), ", got ",
                         resolver.sizes().Text(resolver.Shape(name)));
}

absl::Status ResolveAttention(Resolver& resolver) {
  const Dimensions& queries = resolver.Shape("queries");
  const Dimensions& values = resolver.Shape("values");
  AttentionParameters attention = {.batches = {queries.begin(), queries.end() - 2},
                                   .queries = queries.end()[-2],
                                   .keys = values.end()[-2],
                                   .depth = queries.back(),
                                   .value_depth = values.back(),
                                   .zeroes_masked_rows = resolver.Bool("zeroes_masked_rows")};
  const auto matrices = [&](int64_t rows, int64_t columns) {
    Dimensions shape = attention.batches;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  NNHAL_RETURN_IF_ERROR(
      resolver.ExpectShape("values", matrices(attention.keys, attention.value_depth)));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("keys", matrices(attention.keys, attention.depth)));
  if (attention.keys == 0 || attention.depth == 0) return InvalidArgument("keys must not be empty");
  NNHAL_RETURN_IF_ERROR(ExpectBroadcastsTo(resolver, "mask", attention.scores()));
  if (!HasOpenSize(attention.scores())) {  // The decomposition stores them.
    NNHAL_RETURN_IF_ERROR(CheckedByteSize(resolver.Output().type, attention.scores()).status(),
                          "scores");
  }
  NNHAL_ASSIGN_OR_RETURN(attention.scale, PositiveReal(resolver, "scale"));
  resolver.SetOutputShape(matrices(attention.queries, attention.value_depth));
  resolver.SetParameters(std::move(attention));
  return absl::OkStatus();
}

double AttentionWork(const Resolver& resolver) {
  const auto& attention = *std::any_cast<AttentionParameters>(&resolver.resolution().parameters);
  return static_cast<double>(ElementCount(attention.scores())) *
         static_cast<double>(attention.depth + attention.value_depth);
}

absl::Status ResolveRotary(Resolver& resolver) {
  const Dimensions& shape = resolver.Shape("input");
  if (IsOpen(shape.back())) return Unsupported("the size of its last axis must be known");
  if (shape.back() % 2 != 0) {
    return InvalidArgument("the last axis must have an even size, got ", shape.back());
  }
  NNHAL_RETURN_IF_ERROR(ExpectBroadcastsTo(resolver, "cosines", shape));
  NNHAL_RETURN_IF_ERROR(ExpectBroadcastsTo(resolver, "sines", shape));
  return KeepShape(resolver);
}

}  // namespace

OperationFamily AttentionOperations() {
  const auto matrices = [](std::string_view name) { return Data(name).Rank(2, kMaxRank); };
  return {
      {.type = built_in::kAttention,
       .name = "ATTENTION",
       .op = Op::kAttention,
       .types = AllFloats(),
       .signatures = {{{matrices("queries"), matrices("keys"), matrices("values"),
                        Data("mask").Omissible(), Parameter("scale", kFloat32),
                        Parameter("zeroes_masked_rows", kBool).Optional()},
                       {matrices("output")}}},
       .resolve = ResolveAttention,
       .work = AttentionWork,
       .takes_open_sizes = true},
      {.type = built_in::kRotary,
       .name = "ROTARY",
       .op = Op::kRotary,
       .types = AllFloats(),
       .signatures = {{{Data("input").Rank(1, kMaxRank), Data("cosines"), Data("sines")},
                       {Data("output").Rank(1, kMaxRank)}}},
       .resolve = ResolveRotary,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
