// The part of LiteRT's C interface that a delegate needs, under this project's names. Each struct
// has the layout of the one that its comment names. LiteRT only ever adds members at the end, so
// those that are used through a pointer stop after the last member that is needed here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nnhal::litert {

struct Context;
struct Delegate;

enum class Status : int { kOk = 0, kError = 1 };

// TfLiteIntArray and TfLiteFloatArray: a count, with the values right after it.
template <typename T>
struct CountedArray {
  int size;
};
using IntArray = CountedArray<int>;

template <typename T>
std::span<const T> ValuesOf(const CountedArray<T>* array) {
  if (array == nullptr || array->size <= 0) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<size_t>(array->size)};
}

// Of TfLiteAllocationType.
enum class Allocation : int {
  kReadOnly = 1,  // The model's constants.
  kDynamic = 4,   // Allocated whenever it is resized, which may be during a run.
};
enum class QuantizationKind : int { kNone = 0, kAffine = 1, kBlockwise = 2 };

// TfLiteAffineQuantization.
struct AffineQuantization {
  const CountedArray<float>* scales;
  const IntArray* zero_points;
  int32_t axis;
};

// TfLiteBlockwiseQuantization. The first two are indexes of tensors.
struct BlockwiseQuantization {
  int32_t scales;
  int32_t zero_points;
  int32_t block_size;
  int32_t axis;
};

// TfLiteDimensionMetadata and TfLiteSparsity.
struct SparseLevel {
  int format;  // 0 is dense.
  int size;
  const IntArray* segments;
  const IntArray* indices;
};
struct Sparsity {
  const IntArray* order;
  const IntArray* block_axes;
  const SparseLevel* levels;
  int level_count;
};

// TfLiteTensor, in full, since they lie in an array.
struct Tensor {
  int type;  // A TfLiteType.
  std::byte* data;
  IntArray* shape;
  float scale;
  int32_t zero_point;
  Allocation allocation;
  size_t byte_size;
  const void* mapping;
  const char* name;
  Delegate* buffer_owner;
  int buffer_handle;
  bool is_stale;
  bool is_variable;
  QuantizationKind quantization_kind;
  const void* quantization;
  const Sparsity* sparsity;
  const IntArray* signature;
};
static_assert(sizeof(void*) != 8 || sizeof(Tensor) == 112);

// TfLiteNode.
struct Node {
  const IntArray* inputs;
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  void* user_data;
  const void* builtin_data;
  const std::byte* custom_options;
  int custom_options_size;
};

// TfLiteRegistration, in full, since it is passed by value.
struct Registration {
  void* (*init)(Context* context, const char* parameters, size_t size);
  void (*free)(Context* context, void* user_data);
  Status (*prepare)(Context* context, Node* node);
  Status (*invoke)(Context* context, Node* node);
  const void* profiling_string;
  int32_t builtin;
  const char* custom_name;
  int version;
  const void* external;
  const void* async_kernel;
  uint64_t in_place;
};

// TfLiteDelegateParams: the nodes that one kernel of a delegate stands for.
struct Subset {
  Delegate* delegate;
  const IntArray* nodes;
  const IntArray* inputs;
  const IntArray* outputs;
};

// TfLiteContext: one subgraph of an interpreter.
struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context* context, const IntArray** plan);
  Tensor* tensors;
  void* implementation;
  Status (*resize_tensor)(Context* context, Tensor* tensor, IntArray* malloced_shape);
  void (*report_error)(Context* context, const char* format, ...);
  const void* add_tensors;
  Status (*get_node)(Context* context, int index, Node** node, Registration** registration);
  Status (*replace_nodes)(Context* context, Registration kernel, const IntArray* nodes,
                          Delegate* delegate);
  int recommended_threads;
  const void* get_external_context;
  const void* set_external_context;
  bool allow_float16;
  void* profiler;
  const void* allocate_persistent_buffer;
  const void* allocate_buffer_for_eval;
  const void* request_scratch_buffer;
  const void* get_scratch_buffer;
  const void* resize_tensor_explicit;
  Status (*preview_subsets)(Context* context, const IntArray* nodes, Subset** subsets, int* count);
  const void* get_tensor;
  const void* get_eval_tensor;
  const void* get_model_metadata;
  Status (*acquire_subgraph)(Context* context, int index, Context** acquired);
  Status (*release_subgraph)(Context* context, int index);
};

// TfLiteDelegate, in full, since LiteRT reads one of ours.
struct Delegate {
  void* data;
  Status (*prepare)(Context* context, Delegate* delegate);
  const void* copy_from_buffer_handle;
  const void* copy_to_buffer_handle;
  const void* free_buffer_handle;
  int64_t flags;
  const void* opaque_builder;
};
inline constexpr int64_t kAllowDynamicTensors = 1;

}  // namespace nnhal::litert
