#include "hal/operations/general/rearrangement.h"

#include <algorithm>
#include <numeric>

#include "hal/operations/families.h"
#include "hal/operations/general/padding.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

constexpr Port kInput = Data("input");
constexpr Port kOutput = Data("output").KeepsQuantization();
constexpr Port kBlockSize = Parameter("block_size");
constexpr Port kBlockShape = Parameter("block_shape", kI32).Rank(1);

absl::Status ResolveTranspose(Resolver& resolver) {
  const Dimensions& input = resolver.Shape("input");
  Dimensions permutation(input.size());
  std::iota(permutation.rbegin(), permutation.rend(), 0);
  if (const std::vector<int64_t> given = resolver.Ints("permutation"); !given.empty()) {
    if (input.empty()) return InvalidArgument("permutation must be empty for an input of rank 0");
    if (!std::ranges::is_permutation(given, permutation)) {
      return InvalidArgument("permutation must list each of the axes 0 to ", input.size() - 1,
                             " once, got ", ShapeText(given));
    }
    permutation.assign(given.begin(), given.end());
  }
  Dimensions shape;
  for (const int64_t axis : permutation) shape.push_back(input[axis]);
  resolver.SetOutputShape(std::move(shape));
  resolver.SetParameters(TransposeParameters{std::move(permutation)});
  return absl::OkStatus();
}

// Reads the block, whichever way it is given. The output starts out like the input.
absl::StatusOr<BlockParameters> ReadBlock(const Resolver& resolver) {
  const std::string_view name = resolver.Has(kBlockSize.name) ? kBlockSize.name : kBlockShape.name;
  NNHAL_RETURN_IF_ERROR(resolver.ExpectShape(kBlockShape.name, {2}));
  const std::vector<int64_t> sides = resolver.Ints(name);
  const int64_t height = sides.front();
  const int64_t width = sides.back();
  if (height < 1 || width < 1) {
    return InvalidArgument(name, " must be at least 1, got ", std::min(height, width));
  }
  if (height * width > kMaxDimension) {
    return InvalidArgument(name, " is too large: ", height, " x ", width);
  }
  const ImageShape input = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout());
  return BlockParameters{height, width, input, input};
}

// Moves the places of a block out of `kSide`, the batches or the channels, into space.
template <int64_t ImageShape::* kSide>
absl::Status ResolveToSpace(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(BlockParameters blocks, ReadBlock(resolver));
  const int64_t area = blocks.block_height * blocks.block_width;
  if (!MayDivide(area, blocks.input.*kSide)) {
    return InvalidArgument("the block's area must divide the input's ",
                           kSide == &ImageShape::batches ? "batch size" : "depth", " of ",
                           blocks.input.*kSide, ", got ", blocks.block_height, " x ",
                           blocks.block_width);
  }
  SizeTable& sizes = resolver.sizes();
  blocks.output.*kSide = sizes.Divide(blocks.input.*kSide, area);
  blocks.output.height = sizes.Multiply(blocks.input.height, blocks.block_height);
  blocks.output.width = sizes.Multiply(blocks.input.width, blocks.block_width);
  resolver.SetOutputShape(blocks.output.dimensions());
  resolver.SetParameters(blocks);
  return absl::OkStatus();
}

// The reverse, after any padding.
template <int64_t ImageShape::* kSide>
absl::Status ResolveFromSpace(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(BlockParameters blocks, ReadBlock(resolver));
  SizeTable& sizes = resolver.sizes();
  ImageShape& output = blocks.output;
  if (resolver.Has("paddings")) {
    NNHAL_ASSIGN_OR_RETURN(const PadParameters padding, ReadPaddings(resolver, 2));
    blocks.pad_top = padding.before[0];
    blocks.pad_left = padding.before[1];
    output.height = sizes.Add(output.height, sizes.Add(padding.before[0], padding.after[0]));
    output.width = sizes.Add(output.width, sizes.Add(padding.before[1], padding.after[1]));
  }
  if (!MayDivide(blocks.block_height, output.height) ||
      !MayDivide(blocks.block_width, output.width)) {
    return InvalidArgument("the block must divide the image of ", output.height, " x ",
                           output.width, ", got ", blocks.block_height, " x ", blocks.block_width);
  }
  output.*kSide = sizes.Multiply(output.*kSide, blocks.block_height * blocks.block_width);
  output.height = sizes.Divide(output.height, blocks.block_height);
  output.width = sizes.Divide(output.width, blocks.block_width);
  resolver.SetOutputShape(output.dimensions());
  resolver.SetParameters(blocks);
  return absl::OkStatus();
}

absl::Status ResolveChannelShuffle(Resolver& resolver) {
  const OperandInfo& input = resolver.Input("input");
  NNHAL_ASSIGN_OR_RETURN(const int64_t groups, resolver.Positive("groups"));
  NNHAL_ASSIGN_OR_RETURN(const int axis, resolver.Axis("axis", input.rank()));
  if (!MayDivide(groups, input.dimensions[axis])) {
    return InvalidArgument("groups must divide the ", input.dimensions[axis], " channels, got ",
                           groups);
  }
  resolver.SetParameters(ChannelShuffleParameters{axis, groups});
  return KeepShape(resolver);
}

std::vector<Signature> BlockSignatures(std::vector<Port> parameters) {
  parameters.insert(parameters.begin(), kInput.Rank(4));
  parameters.push_back(kLayout.Optional());
  return {{std::move(parameters), {kOutput.Rank(4)}}};
}

}  // namespace

OperationFamily RearrangementOperations() {
  return {
      {.type = OperationType::kTranspose,
       .name = "TRANSPOSE",
       .op = Op::kTranspose,
       .types = FloatsAndQuant8(),
       .signatures = {{{kInput.Rank(1, 4), Parameter("permutation", kI32).Rank(1).Omissible()},
                       {kOutput.Rank(1, 4)}}},
       .resolve = ResolveTranspose,
       .takes_open_sizes = true},
      {.type = OperationType::kDepthToSpace,
       .name = "DEPTH_TO_SPACE",
       .op = Op::kDepthToSpace,
       .types = FloatsAndQuant8(),
       .signatures = BlockSignatures({kBlockSize}),
       .resolve = ResolveToSpace<&ImageShape::channels>,
       .takes_open_sizes = true},
      {.type = OperationType::kSpaceToDepth,
       .name = "SPACE_TO_DEPTH",
       .op = Op::kSpaceToDepth,
       .types = FloatsAndQuant8(),
       .signatures = BlockSignatures({kBlockSize}),
       .resolve = ResolveFromSpace<&ImageShape::channels>,
       .takes_open_sizes = true},
      {.type = OperationType::kBatchToSpaceNd,
       .name = "BATCH_TO_SPACE_ND",
       .op = Op::kBatchToSpace,
       .types = FloatsAndQuant8(),
       .signatures = BlockSignatures({kBlockShape}),
       .resolve = ResolveToSpace<&ImageShape::batches>,
       .takes_open_sizes = true},
      {.type = OperationType::kSpaceToBatchNd,
       .name = "SPACE_TO_BATCH_ND",
       .op = Op::kSpaceToBatch,
       .types = FloatsAndQuant8(),
       .signatures =
           BlockSignatures({kBlockShape, Parameter("paddings", kI32).Rank(2).TakesOpenValues()}),
       .resolve = ResolveFromSpace<&ImageShape::batches>,
       .takes_open_sizes = true},
      {.type = OperationType::kChannelShuffle,
       .name = "CHANNEL_SHUFFLE",
       .op = Op::kChannelShuffle,
       .types = FloatsAndQuant8(),
       .signatures = {{{kInput.Rank(1, 4), Parameter("groups"), Parameter("axis")},
                       {kOutput.Rank(1, 4)}}},
       .resolve = ResolveChannelShuffle,
       .takes_open_sizes = true},
  };
}

}  // namespace nnhal
