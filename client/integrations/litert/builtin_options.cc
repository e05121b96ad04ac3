#include "client/integrations/litert/builtin_options.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "hal/model/shape.h"

namespace nnhal::delegate {
namespace {

using tflite::Options;

constexpr int32_t kRoom = 8;  // In a struct, for the values of a list.
using Room = std::array<int64_t, kRoom>;

// A list that has no count goes on with zeros.
std::vector<int64_t> WithoutLastZeros(const Room& room) {
  std::vector<int64_t> list(room.begin(), room.end());
  while (!list.empty() && list.back() == 0) list.pop_back();
  return list;
}

// Reads the members of a C struct one after another, each at its natural alignment.
class Members {
 public:
  explicit Members(const void* data) : data_(static_cast<const std::byte*>(data)) {}

  template <typename... Types>
  void Read(Types&... members) {
    (ReadOne(members), ...);
  }

 private:
  template <typename T>
  void ReadOne(T& member) {
    offset_ = RoundUp(offset_, alignof(T));
    std::memcpy(static_cast<void*>(&member), data_ + offset_, sizeof(T));
    offset_ += sizeof(T);
  }

  // LiteRT counts these from 1, and the file format from 0.
  void ReadOne(tflite::Padding& padding) {
    int32_t code = 0;
    ReadOne(code);
    padding = static_cast<tflite::Padding>(code - 1);
  }

  // Room for values, and then how many there are.
  void ReadOne(std::vector<int32_t>& list) {
    int32_t values[kRoom];
    int32_t count = 0;
    Read(values, count);
    list.assign(values, values + std::clamp(count, 0, kRoom));
  }

  void ReadOne(std::vector<int64_t>& list) {
    Room room;
    int32_t count = 0;
    Read(room, count);
    list.assign(room.begin(), room.begin() + std::clamp(count, 0, kRoom));
  }

  const std::byte* data_;
  int64_t offset_ = 0;
};

// Recent releases end TfLiteFullyConnectedParams with a quant_spec, and nothing tells a delegate
// the release. LiteRT gets the struct from malloc, so the block's size tells instead. If an older
// one's block is roomy and has such bytes left in it, the node merely stays in LiteRT.
bool HasQuantSpec(const void* builtin_data) {
  struct {
    int32_t older_members[4];
    const void* bytes;
    int32_t size;
  } params;
  if (malloc_usable_size(const_cast<void*>(builtin_data)) < sizeof(params)) return false;
  std::memcpy(&params, builtin_data, sizeof(params));
  return params.bytes != nullptr && params.size > 0;
}

}  // namespace

// TfLiteType lists the file format's types in another order, and from 1.
tflite::TensorType TypeOf(int code) {
  constexpr int32_t kFileCodes[] = {-1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 1};
  const bool is_listed = code >= 0 && code < std::ssize(kFileCodes);
  return static_cast<tflite::TensorType>(is_listed ? kFileCodes[code] : code - 1);
}

// Each line lists the leading members of one TfLite...Params. Those that are left out cannot affect
// results, for the reasons that client/import/tflite/schema.fbs gives.
Options ReadBuiltinOptions(std::string_view name, const void* builtin_data) {
  Options o;
  if (builtin_data == nullptr) return o;
  const auto in = [&](std::initializer_list<std::string_view> names, auto&... members) {
    const bool applies = std::ranges::find(names, name) != names.end();
    if (applies) Members(builtin_data).Read(members...);
    return applies;
  };
  int32_t unused = 0;
  int32_t code = 0;

  in({"CONV_2D"}, o.padding, o.stride_width, o.stride_height, o.activation, o.dilation_width,
     o.dilation_height);
  in({"DEPTHWISE_CONV_2D"}, o.padding, o.stride_width, o.stride_height, unused, o.activation,
     o.dilation_width, o.dilation_height);
  in({"TRANSPOSE_CONV"}, o.padding, o.stride_width, o.stride_height, o.activation);
  in({"CONV_3D", "CONV_3D_TRANSPOSE"}, o.padding, o.stride_width, o.stride_height, o.stride_depth,
     o.dilation_width, o.dilation_height, o.dilation_depth, o.activation);
  in({"AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"}, o.padding, o.stride_width, o.stride_height,
     o.window_width, o.window_height, o.activation);
  if (in({"FULLY_CONNECTED"}, o.activation, o.weights_format, o.keep_dimensions)) {
    if (HasQuantSpec(builtin_data)) o.quant_spec.emplace();  // It is not safe to read.
  }
  in({"BATCH_MATMUL"}, o.transpose_a, o.transpose_b);
  in({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}, o.align_corners, o.half_pixel_centers);
  in({"LOCAL_RESPONSE_NORMALIZATION"}, o.radius, o.bias, o.alpha, o.beta);

  in({"ADD", "SUB", "MUL", "DIV", "L2_NORMALIZATION", "RNN"}, o.activation);
  in({"SOFTMAX"}, o.beta);
  in({"LEAKY_RELU"}, o.alpha);
  in({"GELU"}, o.approximate);
  in({"MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"},
     o.keep_dimensions);
  in({"CUMSUM"}, o.exclusive, o.reverse);
  in({"FAKE_QUANT"}, o.lowest, o.highest, o.bits, o.narrow_range);
  in({"LSH_PROJECTION"}, o.projection_type);
  in({"EMBEDDING_LOOKUP_SPARSE"}, o.combiner);
  if (in({"STABLEHLO_RNG_BIT_GENERATOR"}, code)) {
    o.algorithm = static_cast<tflite::RandomAlgorithm>(code - 1);
  }

  in({"RESHAPE"}, o.new_shape);
  in({"SQUEEZE"}, o.squeezed_axes);
  in({"CONCATENATION"}, o.axis, o.activation);
  in({"PACK", "UNPACK"}, o.count, o.axis);
  in({"SPLIT", "SPLIT_V"}, o.count);
  if (in({"ARG_MAX", "ARG_MIN", "SHAPE", "UNIQUE"}, code) && code != 0)
    o.output_type = TypeOf(code);
  in({"ONE_HOT"}, o.axis);
  in({"GATHER"}, o.axis, o.batch_dimensions);
  in({"REVERSE_SEQUENCE"}, o.axis, o.batch_axis);
  in({"SPACE_TO_DEPTH", "DEPTH_TO_SPACE"}, o.block_size);
  in({"STRIDED_SLICE"}, o.begin_mask, o.end_mask, o.ellipsis_mask, o.new_axis_mask, o.shrink_mask,
     o.end_is_offset);
  if (in({"MIRROR_PAD"}, code)) o.mirror_mode = code - 1;

  in({"SVDF"}, o.svdf_rank, o.activation);
  in({"UNIDIRECTIONAL_SEQUENCE_RNN"}, o.time_major, o.activation);
  in({"BIDIRECTIONAL_SEQUENCE_RNN"}, o.time_major, o.activation, o.merge_outputs);
  in({"LSTM"}, o.activation, o.cell_clip, o.projection_clip, o.kernel_type);
  in({"UNIDIRECTIONAL_SEQUENCE_LSTM"}, o.activation, o.cell_clip, o.projection_clip, o.time_major);
  in({"BIDIRECTIONAL_SEQUENCE_LSTM"}, o.activation, o.cell_clip, o.projection_clip, o.merge_outputs,
     o.time_major);

  in({"STABLEHLO_GATHER"}, o.slices.window_axes, o.slices.collapsed_axes, o.slices.indexed_axes,
     o.slices.index_axis, o.slices.sizes);
  in({"REDUCE_WINDOW"}, o.reduce_function);
  if (std::array<Room, 3> lists = {}; in({"STABLEHLO_PAD"}, lists)) {
    o.edges = {WithoutLastZeros(lists[0]), WithoutLastZeros(lists[1]), WithoutLastZeros(lists[2])};
  }
  if (const float* values = nullptr; in({"BUCKETIZE"}, code, values) && code > 0) {
    o.boundaries.assign(values, values + code);
  }

  const char* text = nullptr;
  const std::byte* bytes = nullptr;
  size_t size = 0;
  if (in({"STABLEHLO_COMPOSITE"}, text, o.body_graph, o.composite_version, bytes, size)) {
    o.composite_name = text != nullptr ? text : "";
    o.composite_attributes = {bytes, size};
  }
  in({"WHILE"}, o.condition_graph, o.body_graph);
  return o;
}

}  // namespace nnhal::delegate
