// BOX_WITH_NMS_LIMIT, GENERATE_PROPOSALS and DETECTION_POSTPROCESSING, which choose among scored
// boxes by non-maximum suppression (NMS). Where there are classes, class 0 is the background and is
// never chosen. A limit that the model left open is kUnlimited here.
#pragma once

#include <cstdint>

#include "hal/operations/general/layout.h"

namespace nnhal {

inline constexpr int64_t kUnlimited = INT64_MAX;

// How a box's score falls with its intersection over union (IoU) with a box that was chosen.
enum class NmsKernel : int32_t { kHard = 0, kLinear = 1, kGaussian = 2 };

// BOX_WITH_NMS_LIMIT. The scores are [regions, classes], and the boxes [regions, classes * 4].
struct BoxNmsParameters {
  enum Input { kScores, kBoxes, kBatchIndices };
  enum Output { kChosenScores, kChosenBoxes, kChosenClasses, kChosenBatches, kRowCount };

  int64_t regions = 0;
  int64_t classes = 0;
  int64_t max_detections = kUnlimited;  // For each image.
  NmsKernel kernel = NmsKernel::kHard;
  double iou_threshold = 0;
  double sigma = 1;
  double score_threshold = 0;      // The least score to start with.
  double nms_score_threshold = 0;  // The least score after it has been lowered.
};

// GENERATE_PROPOSALS. Each anchor is repeated at each pixel of the scores.
struct ProposalParameters {
  enum Input { kScores, kDeltas, kAnchors, kImageSizes };
  enum Output { kChosenScores, kChosenBoxes, kChosenBatches, kRowCount };

  ImageShape scores;  // A channel for each anchor.
  ImageShape deltas;  // Four channels for each anchor.
  double stride_height = 1;
  double stride_width = 1;
  int64_t max_before_nms = kUnlimited;  // Both for each image.
  int64_t max_after_nms = kUnlimited;
  double iou_threshold = 0;
  double min_size = 0;
};

// DETECTION_POSTPROCESSING. Unlike the others, it puts y before x in deltas, anchors and boxes.
struct PostprocessingParameters {
  enum Input { kScores, kDeltas, kAnchors };
  enum Output { kChosenScores, kChosenBoxes, kChosenClasses, kCounts };

  int64_t batches = 0;
  int64_t anchors = 0;
  int64_t classes = 0;
  int64_t delta_size = 0;  // Only the first four values count.

  // The deltas are divided by these.
  double scale_y = 1;
  double scale_x = 1;
  double scale_height = 1;
  double scale_width = 1;

  // NMS runs for each class, or else once, on each anchor's best score.
  bool use_regular_nms = false;
  int64_t max_detections = 0;             // For each image. Unused rows of the outputs are zeros.
  int64_t max_detections_per_class = 0;   // With regular NMS.
  int64_t max_classes_per_detection = 0;  // Without it.
  double score_threshold = 0;
  double iou_threshold = 0;
  int64_t first_label = 0;  // The label of class 1.
};

// NON_MAX_SUPPRESSION, of the built-in extension.
struct SuppressionParameters {
  enum Input { kBoxes, kScores };
  enum Output { kChosenIndices, kChosenScores, kCount };

  double iou_threshold = 0;
  double score_threshold = 0;
  double sigma = 0;  // Of soft suppression, which is off at 0.
};

}  // namespace nnhal
