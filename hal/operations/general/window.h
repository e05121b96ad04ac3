// A window that slides over an image, as in convolution and pooling.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "hal/operations/general/layout.h"
#include "hal/operations/resolver.h"

namespace nnhal {

enum class PaddingScheme : int32_t { kSame = 1, kValid = 2 };

struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  // How many input positions the window spans.
  int64_t extent() const { return (size - 1) * dilation + 1; }

  // The input position under `tap` for the output position `output`. It may lie in the padding.
  int64_t InputPosition(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - pad_before;
  }

  // The taps [first, end) that fall inside an input of `input_size`. The range may be empty.
  struct Taps {
    int64_t first;
    int64_t end;
  };
  Taps TapsInside(int64_t output, int64_t input_size) const {
    const auto taps_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - InputPosition(output, 0), 0);
      return std::min(DivideRoundingUp(distance, dilation), size);
    };
    return {taps_before(0), taps_before(input_size)};
  }
};

// Padding is explicit here, whichever way the model gave it.
struct Window {
  WindowAxis y;
  WindowAxis x;
  ImageShape input;
  ImageShape output;
};

// The two signatures of an operation with a window: `tensors`, the padding (four sizes, or a
// scheme), the strides, and then `rest`. `before_scheme` is only in the one with a scheme.
std::vector<Signature> WindowSignatures(std::initializer_list<Port> tensors,
                                        std::initializer_list<Port> rest, const Port& output,
                                        std::initializer_list<Port> before_scheme = {});

// Reads the padding, strides, dilations and layout of such an operation, whose first tensor is
// "input", and sets its output shape.
absl::StatusOr<Window> ResolveWindow(Resolver& resolver, int64_t height, int64_t width,
                                     int64_t output_channels);

// The same for an operation that is the transpose of one with a window. The result is the window
// of that one, so it slides over the output. With a scheme, "output_shape" gives the output's size.
absl::StatusOr<Window> ResolveTransposedWindow(Resolver& resolver, int64_t height, int64_t width,
                                               int64_t output_channels);

}  // namespace nnhal
