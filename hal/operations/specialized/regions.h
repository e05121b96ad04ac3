// ROI_ALIGN, ROI_POOLING, AXIS_ALIGNED_BBOX_TRANSFORM and HEATMAP_MAX_KEYPOINT. A box is four
// elements, [x1, y1, x2, y2], in pixels of the original picture.
#pragma once

#include <cstdint>

#include "hal/operations/arguments.h"
#include "hal/operations/general/layout.h"

namespace nnhal {

inline constexpr int64_t kBoxSize = 4;

// ROI_ALIGN and ROI_POOLING. The output has one image for each box.
struct RoiParameters {
  enum Input { kFeatures, kBoxes, kBatchIndices };

  struct Axis {
    double stride = 1;    // Pixels of the original picture for each pixel of the feature map.
    int64_t samples = 0;  // In each bin of ROI_ALIGN. 0 means one for each pixel of the bin.
  };
  Axis y;
  Axis x;
  ImageShape features;
  ImageShape output;
};

// AXIS_ALIGNED_BBOX_TRANSFORM. The deltas and the output are [boxes, classes * 4].
struct BoxTransformParameters {
  enum Input { kBoxes, kDeltas, kBatchIndices, kImageSizes };

  int64_t boxes = 0;
  int64_t classes = 0;
};

// HEATMAP_MAX_KEYPOINT.
struct KeypointParameters {
  enum Input { kHeatmaps, kBoxes };
  enum Output { kScores, kPositions };

  ImageShape heatmaps;  // A square image for each box, with a channel for each keypoint.
};

// Here and in the detection family, all 16-bit operands are coordinates, with a scale of 1/8 and a
// zero point of 0.
absl::Status CheckCoordinateQuantization(const Arguments& arguments);

}  // namespace nnhal
