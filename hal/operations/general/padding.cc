#include "hal/operations/general/padding.h"

#include <algorithm>

#include "hal/operations/families.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kInput = Data("input");
constexpr Port kPaddings = Parameter("paddings", kI32).Rank(2).TakesOpenValues();
constexpr Port kOutput = Data("output").KeepsQuantization();

void SetPadding(Resolver& resolver, PadParameters padding) {
  SizeTable& sizes = resolver.sizes();
  Dimensions shape = resolver.Shape("input");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = sizes.Add(shape[axis], sizes.Add(padding.before[axis], padding.after[axis]));
  }
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(std::move(padding));
}

absl::Status ResolvePad(Resolver& resolver) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectOneElement("value"));
  NNHAL_ASSIGN_OR_RETURN(PadParameters padding,
                         ReadPaddings(resolver, resolver.Input("input").rank()));
  SetPadding(resolver, std::move(padding));
  return absl::OkStatus();
}

absl::Status ResolveMirrorPad(Resolver& resolver) {
  const OperandInfo& input = resolver.Input("input");
  NNHAL_ASSIGN_OR_RETURN(PadParameters padding, ReadPaddings(resolver, input.rank()));
  NNHAL_ASSIGN_OR_RETURN(const int64_t mode, resolver.IntIn("mode", 0, 1));
  padding.mode = static_cast<PadMode>(mode);
  const int64_t unmirrored = padding.mode == PadMode::kReflect ? 1 : 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (IsOpen(input.dimensions[axis])) continue;
    const int64_t most = std::max<int64_t>(input.dimensions[axis] - unmirrored, 0);
    if (const int64_t size = std::max(padding.before[axis], padding.after[axis]); size > most) {
      return InvalidArgument("paddings of axis ", axis, " must be at most ", most, " in mode ",
                             mode, ", got ", size);
    }
  }
  SetPadding(resolver, std::move(padding));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PadParameters> ReadPaddings(const Resolver& resolver, int axes) {
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape("paddings", {axes, 2}));
  const std::vector<int64_t> sizes = resolver.Ints("paddings");
  PadParameters padding;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] < 0 && !resolver.IsOpenValue("paddings", sizes[i])) {
      return InvalidArgument("paddings must be at least 0, got ", sizes[i]);
    }
    (i % 2 == 0 ? padding.before : padding.after).push_back(sizes[i]);
  }
  return padding;
}

OperationFamily PaddingOperations() {
  return {
      {.type = OperationType::kPad,
       .name = "PAD",
       .op = Op::kPad,
       .types = FloatsAndQuant8(),
       .signatures = {{{kInput.Rank(1, 4), kPaddings}, {kOutput.Rank(1, 4)}}},
       .resolve = ResolvePad,
       .takes_open_sizes = true},
      {.type = OperationType::kPadV2,
       .name = "PAD_V2",
       .op = Op::kPad,
       .types = {{kF32, kFloat32}, {kF16, kFloat16}, {kQU8, kInt32}, {kQS8, kInt32}},
       .signatures = {{{kInput.Rank(1, 4), kPaddings, Data("value", kU)}, {kOutput.Rank(1, 4)}}},
       .resolve = ResolvePad,
       .takes_open_sizes = true},
      {.type = OperationType::kMirrorPad,
       .name = "MIRROR_PAD",
       .op = Op::kPad,
       .types = FloatsQuant8AndInt32(),
       .signatures = {{{kInput, kPaddings, Parameter("mode")}, {kOutput}}},
       .resolve = ResolveMirrorPad,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
