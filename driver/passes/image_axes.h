// What the layout pass knows of each operation's axes. An image is [batches, channels, ...].
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "driver/passes/rewriter.h"
#include "hal/operations/general/layout.h"

namespace nnhal::driver {

// With one spatial axis, or two.
constexpr bool IsImageRank(int rank) { return rank == 3 || rank == 4; }

// The permutations between the two layouts. The rank is 3 or more.
Dimensions ToChannelsLast(size_t rank);
Dimensions ToChannelsFirst(size_t rank);

// A list with an entry for each axis of an image, in the order NHWC. `height` is the entry for an
// image that has none.
Dimensions NhwcOf(const Dimensions& list, int64_t height);
int NhwcAxis(int axis, int rank);

// A layer is a node with a layout of its own, such as a convolution.
std::optional<Layout> LayoutOf(const Node& node);
inline bool IsNchwLayer(const Node& node) { return LayoutOf(node) == Layout::kNchw; }
void SetNhwc(Node& layer);

// Whether it is a TRANSPOSE with one of those permutations.
bool MovesChannelsLast(const Node& node);
bool MovesChannelsFirst(const Node& node);

// Whether a RESHAPE keeps the batches and the channels of an image.
bool RegroupsPixels(const Rewriter& rewriter, const Node& reshape);

// The rank of the images of a node that works in any order of axes, or else 0.
int ImageRank(const Rewriter& rewriter, const Node& node);

// Of such a node: the inputs that are images, or broadcast to one.
std::span<const TensorId> ImageInputs(const Node& node);

// Restates its parameters for NHWC images. False if it would then be slower.
bool RenumberAxes(Node& node, int rank);

// That of a REDUCE's result, with the reduced axes kept.
Dimensions ReducedShape(const Rewriter& rewriter, const Node& reduce);

}  // namespace nnhal::driver
