// A TensorFlow Lite graph as plain data, whatever it was read from. Nothing has checked it: any
// index, code or size may be wrong. Codes have the values that the file format gives them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnhal::tflite {

enum class TensorType : int32_t {
  kFloat32 = 0,
  kFloat16 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kString = 5,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat64 = 10,
  kComplex128 = 11,
  kUint64 = 12,
  kResource = 13,
  kUint32 = 15,
  kUint16 = 16,
  kInt4 = 17,  // Two to a byte, the first in the low half.
  kBfloat16 = 18,
  kInt2 = 19,  // Four to a byte, likewise.
  kUint4 = 20,
};
// Also names the types that are not listed above.
std::ostream& operator<<(std::ostream& stream, TensorType type);

// No scale, one, or one for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int32_t axis = 0;
};

inline constexpr int32_t kNoTensor = -1;  // An optional one that is left out.

// A scale for each block of a constant's elements. Other constants of the graph hold them.
struct BlockQuantization {
  int32_t scales = kNoTensor;
  int32_t zero_points = kNoTensor;
  int32_t size = 0;            // Along one axis, unless there is a `shape`.
  std::vector<int32_t> shape;  // The size of a block along each axis.
};

// Which elements a sparse constant stores. Some axes may be cut into blocks, and the axes within a
// block are numbered after the tensor's own. Each level of a tree steps along one of all these.
struct Sparsity {
  struct Level {
    bool is_dense = true;
    int32_t size = 0;               // If dense.
    std::vector<int32_t> segments;  // If not: where each parent's run of `indices` starts and ends.
    std::vector<int32_t> indices;
  };
  std::vector<int32_t> order;       // The axis of each level.
  std::vector<int32_t> block_axes;  // The tensor's axis that each axis of a block is cut from.
  std::vector<Level> levels;
};

struct Tensor {
  TensorType type = TensorType::kFloat32;
  std::vector<int32_t> shape;  // Empty for a scalar. A dimension that may vary has its default.
  Quantization quantization;
  std::span<const std::byte> data;  // Of a constant. Borrowed, and not always aligned.
  std::string name;
  std::string_view scheme;  // A literal, such as "custom", for a quantization of another kind.

  // Like `shape`, with -1 for each dimension that may vary. May be empty if none does.
  std::vector<int32_t> signature;
  bool has_rank = false;     // Whether an empty `shape` is known to mean a scalar.
  bool is_variable = false;  // The state of a recurrent node, which updates it in place.
  std::optional<Sparsity> sparsity;
  std::optional<BlockQuantization> blocks;  // In place of the scales of `quantization`.
};

enum class Padding : int32_t { kSame = 0, kValid = 1 };

enum class WeightsFormat : int32_t { kPlain = 0, kShuffled = 1 };
enum class RandomAlgorithm : int32_t { kDefault = 0, kPhilox = 1, kThreefry = 2 };
enum class Combiner : int32_t { kSum = 0, kMean = 1, kRootOfSquares = 2 };

inline constexpr int32_t kFullKernel = 0;
inline constexpr int32_t kBasicKernel = 1;

// Where the slices of STABLEHLO_GATHER and STABLEHLO_SCATTER lie.
struct SliceIndexing {
  std::vector<int64_t> window_axes;     // Of the result or the updates: those within a slice.
  std::vector<int64_t> collapsed_axes;  // Of the operand: those of size 1 that a slice leaves out.
  std::vector<int64_t> indexed_axes;    // Of the operand: one for each entry of an index vector.
  int64_t index_axis = 0;               // Of the indices: the one that index vectors lie along.
  std::vector<int64_t> sizes;           // Of a gathered slice.
};

// STABLEHLO_PAD.
struct EdgePadding {
  std::vector<int64_t> low;
  std::vector<int64_t> high;
  std::vector<int64_t> interior;
};

// STABLEHLO_REDUCE_WINDOW.
struct SlidingWindow {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  std::vector<int64_t> base_dilations;  // Of the input.
  std::vector<int64_t> padding;         // Two sizes for each axis.
};

// The options of all operators together. Each operator reads those that it has.
struct Options {
  int32_t activation = 0;  // Codes 0 to 3 are NNAPI's. Recurrent nodes also have 4, for tanh.

  Padding padding = Padding::kSame;
  int32_t stride_width = 1;
  int32_t stride_height = 1;
  int32_t dilation_width = 1;
  int32_t dilation_height = 1;
  int32_t window_width = 1;
  int32_t window_height = 1;

  bool keep_dimensions = false;
  WeightsFormat weights_format = WeightsFormat::kPlain;
  std::optional<std::span<const std::byte>> quant_spec;  // FULLY_CONNECTED's FlexBuffer. Borrowed.
  bool align_corners = false;
  bool half_pixel_centers = false;

  float alpha = 0;
  float beta = 0;
  float bias = 0;
  int32_t radius = 0;

  int32_t axis = 0;   // Also of GATHER, UNPACK and ONE_HOT, and REVERSE_SEQUENCE's `seq_dim`.
  int32_t count = 0;  // Of the parts of PACK, UNPACK, SPLIT and SPLIT_V, or 0 if it is not stated.
  TensorType output_type = TensorType::kFloat32;  // Of indices or sizes, if it is stated.
  int32_t block_size = 0;
  int32_t mirror_mode = 0;
  std::vector<int32_t> new_shape;
  std::vector<int32_t> squeezed_axes;

  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t shrink_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  bool end_is_offset = false;

  int32_t stride_depth = 1;  // CONV_3D.
  int32_t dilation_depth = 1;
  int32_t batch_dimensions = 0;  // GATHER.
  int32_t batch_axis = 0;        // REVERSE_SEQUENCE.
  bool transpose_a = false;      // BATCH_MATMUL's `adj_x` and `adj_y`.
  bool transpose_b = false;
  bool exclusive = false;  // CUMSUM.
  bool reverse = false;
  bool approximate = false;     // GELU.
  int32_t projection_type = 0;  // LSH_PROJECTION.
  int64_t seed = 0;             // MULTINOMIAL and the two RANDOM operators.
  int64_t second_seed = 0;
  RandomAlgorithm algorithm = RandomAlgorithm::kDefault;
  Combiner combiner = Combiner::kSum;  // EMBEDDING_LOOKUP_SPARSE.

  // FAKE_QUANT.
  float lowest = 0;
  float highest = 0;
  int32_t bits = 0;
  bool narrow_range = false;

  // The RNNs, the LSTMs and SVDF.
  float cell_clip = 0;
  float projection_clip = 0;
  bool time_major = false;
  bool merge_outputs = false;
  int32_t kernel_type = 0;  // kFullKernel or kBasicKernel.
  int32_t svdf_rank = 0;

  // Indexes of graphs.
  int32_t then_graph = 0;
  int32_t else_graph = 0;
  int32_t condition_graph = 0;
  int32_t body_graph = 0;         // Also the only graph of any other operator.
  std::vector<int32_t> branches;  // STABLEHLO_CASE.
  int32_t first_branch = 0;       // The index that chooses the first of them. In a file it is 0.

  std::string container;  // VAR_HANDLE.
  std::string shared_name;

  std::string composite_name;
  int32_t composite_version = 0;
  std::span<const std::byte> composite_attributes;  // A FlexBuffer. Borrowed.

  std::vector<float> boundaries;  // BUCKETIZE.
  int32_t reduce_function = 0;    // REDUCE_WINDOW.
  SliceIndexing slices;
  EdgePadding edges;
  SlidingWindow window;
};

inline constexpr int32_t kCustomOperator = 32;

struct Node {
  int32_t builtin = 0;
  std::vector<int32_t> inputs;  // Indexes of tensors.
  std::vector<int32_t> outputs;
  Options options;
  std::string custom_name;  // If `builtin` is kCustomOperator.

  std::span<const std::byte> custom_options;  // A custom operator's FlexBuffer. Borrowed.
  std::vector<int32_t> intermediates;  // Tensors that give the scales inside a quantized LSTM.
};

struct SourceGraph {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;  // In execution order.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
};

struct NamedTensor {
  std::string name;
  int32_t tensor = kNoTensor;
};

// One of a file's entry points.
struct SignatureDef {
  std::string key;
  uint32_t graph = 0;
  std::vector<NamedTensor> inputs;  // In any order.
  std::vector<NamedTensor> outputs;
};

struct SourceFile {
  std::vector<SourceGraph> graphs;
  std::vector<SignatureDef> signatures;
};

// Such as CONV_2D. Empty for a code that is newer than this build.
std::string_view BuiltinName(int32_t code);
std::optional<int32_t> BuiltinCode(std::string_view name);

// The indexes of the graphs that a node calls, which may not exist.
std::vector<int32_t> CalleesOf(const Node& node);

// For messages: `CONV_2D`, `builtin 999` or `custom "MyOperator"`.
std::string OperatorName(const Node& node);

}  // namespace nnhal::tflite
