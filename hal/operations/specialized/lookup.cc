#include "hal/operations/specialized/lookup.h"

#include <algorithm>
#include <bit>

#include "hal/base/byte_size.h"
#include "hal/limits.h"
#include "hal/operations/families.h"
#include "hal/operations/general/indexing.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kLookups = Data("lookups", kI32).Rank(1);
constexpr Port kValues = Data("values").Rank(2, kMaxRank);
constexpr Port kRows = Data("output").Rank(2, kMaxRank).KeepsQuantization();

absl::Status ResolveEmbeddingLookup(Resolver& resolver) {
  Dimensions shape = resolver.Shape("values");
  shape[0] = resolver.Shape("lookups")[0];
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(GatherParameters{0});
  return absl::OkStatus();
}

absl::Status CheckHits(const Arguments& arguments) {
  const OperandInfo& hits = arguments.Output(1);
  if (hits.scale == 1 && hits.zero_point == 0) return absl::OkStatus();
  return InvalidArgument("hits must have scale 1 and zero point 0, got ", hits);
}

absl::Status ResolveHashtableLookup(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("keys", {resolver.Shape("values")[0]}));
  resolver.SetOutputShape(1, resolver.Shape("lookups"));
  return ResolveEmbeddingLookup(resolver);
}

// T is the type of the hash seeds and weights, and U that of the input.
TypeTable LshProjectionTypes() {
  TypeTable types;
  for (const OperandType hash : {kF32, kF16}) {
    for (const OperandType input : {kF32, kF16, kI32, kQU8}) types.push_back({hash, input});
  }
  return types;
}

absl::Status ResolveLshProjection(Resolver& resolver) {
  const Dimensions& hash = resolver.Shape("hash");
  if (ElementCount(hash) == 0) return InvalidArgument("hash is empty: ", ShapeText(hash));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("weights", {resolver.Shape("input")[0]}));
  const OperandInfo& input = resolver.Input("input");
  if (const int64_t row = input.byte_size() / std::max<int64_t>(input.dimensions[0], 1);
      row > kMaxHashedRowBytes) {
    return InvalidArgument("a row of ", SizeText(row), " is above the limit of ",
                           SizeText(kMaxHashedRowBytes));
  }
  NNHAL_ASSIGN_OR_RETURN(const int64_t code, resolver.IntIn("type", 1, 3));
  const auto type = static_cast<LshProjectionType>(code);
  const int64_t index_bits =
      type == LshProjectionType::kSparse ? std::bit_width(static_cast<uint64_t>(hash[0] - 1)) : 0;
  if (type != LshProjectionType::kDense && hash[1] + index_bits > 32) {
    return InvalidArgument("a sparse signature must fit 32 bits, but hash of shape ",
                           ShapeText(hash), " needs ", hash[1] + index_bits);
  }
  resolver.SetOutputShape({type == LshProjectionType::kDense ? ElementCount(hash) : hash[0]});
  resolver.SetParameters(LshProjectionParameters{type});
  return absl::OkStatus();
}

// The whole input is hashed for each bit.
double LshProjectionWork(const Resolver& resolver) {
  const OperandInfo& input = resolver.Input("input");
  return static_cast<double>(resolver.Input("hash").element_count()) *
         static_cast<double>(input.element_count() + input.dimensions[0]);
}

absl::Status ResolveRandomMultinomial(Resolver& resolver) {
  const Dimensions& logits = resolver.Shape("logits");
  if (logits[1] == 0) return InvalidArgument("logits has no classes: ", ShapeText(logits));
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("seeds", {2}));
  NNHAL_ASSIGN_OR_RETURN(const int64_t samples, resolver.Positive("samples"));
  resolver.SetOutputShape({logits[0], samples});
  return absl::OkStatus();
}

double RandomMultinomialWork(const Resolver& resolver) {
  return static_cast<double>(resolver.Input("logits").element_count()) * resolver.Real("samples");
}

}  // namespace

OperationFamily LookupOperations() {
  return {
      {.type = OperationType::kEmbeddingLookup,
       .name = "EMBEDDING_LOOKUP",
       .op = Op::kGather,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kLookups, kValues}, {kRows}}},
       .resolve = ResolveEmbeddingLookup,
       .work = OutputWork,
       .takes_open_sizes = true,
       .swaps_inputs = true},
      {.type = OperationType::kHashtableLookup,
       .name = "HASHTABLE_LOOKUP",
       .op = Op::kHashtableLookup,
       .types = {{kF32}, {kI32}, {kQU8}},
       .signatures = {{{kLookups, Data("keys", kI32).Rank(1), kValues},
                       {kRows, Data("hits", kQU8).Rank(1)}}},
       .check = CheckHits,
       .resolve = ResolveHashtableLookup},
      {.type = OperationType::kLshProjection,
       .name = "LSH_PROJECTION",
       .op = Op::kLshProjection,
       .types = LshProjectionTypes(),
       .signatures = {{{Data("hash").Rank(2), Data("input", kU),
                        Data("weights").Rank(1).Omissible(), Parameter("type")},
                       {Data("output", kI32).Rank(1)}}},
       .resolve = ResolveLshProjection,
       .work = LshProjectionWork},
      {.type = OperationType::kRandomMultinomial,
       .name = "RANDOM_MULTINOMIAL",
       .op = Op::kRandomMultinomial,
       .types = Floats(),
       .signatures = {{{Data("logits").Rank(2), Parameter("samples"), Data("seeds", kI32).Rank(1)},
                       {Data("output", kI32).Rank(2)}}},
       .resolve = ResolveRandomMultinomial,
       .work = RandomMultinomialWork},
  };
}

}  // namespace nnhal
