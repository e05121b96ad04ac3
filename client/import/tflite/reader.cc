#include "client/import/tflite/reader.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "client/import/tflite/random_counters.h"
#include "client/import/tflite/schema_generated.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::tflite {
namespace {

static_assert(std::endian::native == std::endian::little, "constants are used as they are stored");

constexpr uint32_t kFormatVersion = 3;

// All are imported together, each with a budget of its own.
constexpr uint32_t kMaxSignatures = 256;

template <typename T>
using List = flatbuffers::Vector<T>;

template <typename T>
uint32_t SizeOf(const List<T>* list) {
  return list != nullptr ? list->size() : 0;
}

template <typename Table>
void ReadWindow(const Table& table, Options& options) {
  options.padding = static_cast<Padding>(table.padding());
  options.stride_width = table.stride_width();
  options.stride_height = table.stride_height();
  options.activation = table.activation();
  if constexpr (requires { table.dilation_width(); }) {
    options.dilation_width = table.dilation_width();
    options.dilation_height = table.dilation_height();
  }
}

template <typename Table>
void ReadSampling(const Table& table, Options& options) {
  options.align_corners = table.align_corners();
  options.half_pixel_centers = table.half_pixel_centers();
}

template <typename Table>
void ReadCell(const Table& table, Options& options) {
  options.activation = table.activation();
  if constexpr (requires { table.time_major(); }) options.time_major = table.time_major();
  if constexpr (requires { table.merge_outputs(); }) options.merge_outputs = table.merge_outputs();
  if constexpr (requires { table.cell_clip(); }) {
    options.cell_clip = table.cell_clip();
    options.projection_clip = table.projection_clip();
  }
}

std::string_view NameOf(schema::QuantizationScheme scheme) {
  constexpr std::string_view kNames[] = {"", "custom", "blockwise", "multi-axis"};
  const auto code = static_cast<size_t>(scheme);
  return code < std::size(kNames) ? kNames[code] : "an unknown kind of";
}

// Copies a verified file into plain data.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> file)
      : file_(file), model_(*schema::GetModel(file.data())), budget_(kExpansion * file.size()) {}

  absl::StatusOr<SourceFile> Read() {
    if (model_.version() != kFormatVersion) {
      return Unsupported("the .tflite format version must be ", kFormatVersion, ", got ",
                         model_.version());
    }
    if (SizeOf(model_.subgraphs()) == 0) return InvalidArgument("the .tflite file has no graph");
    if (SizeOf(model_.signatures()) > kMaxSignatures) {
      return OverLimit("the .tflite file has ", SizeOf(model_.signatures()),
                       " signatures, above the limit of ", kMaxSignatures);
    }
    for (uint32_t i = 0; i < SizeOf(model_.buffers()); ++i) {
      const schema::Buffer& buffer = *model_.buffers()->Get(i);
      NNHAL_ASSIGN_OR_RETURN(buffers_.emplace_back(),
                             FindBytes(buffer.data(), buffer.offset(), buffer.size()), "buffer ",
                             i);
    }
    SourceFile source;
    for (const schema::Subgraph* subgraph : *model_.subgraphs()) {
      NNHAL_ASSIGN_OR_RETURN(source.graphs.emplace_back(), ReadGraph(*subgraph));
    }
    for (uint32_t i = 0; i < SizeOf(model_.signatures()) && Charge(sizeof(SignatureDef)); ++i) {
      const schema::Signature& signature = *model_.signatures()->Get(i);
      source.signatures.push_back({Copy(signature.key()), signature.subgraph(),
                                   ReadNames(signature.inputs()), ReadNames(signature.outputs())});
    }
    NNHAL_RETURN_IF_ERROR(CheckBudget());
    AddRandomCounters(source);
    return source;
  }

 private:
  // Any number of tables may point at one list, so a small file can describe a vast model. All that
  // is read counts against this many times the file's size.
  static constexpr uint64_t kExpansion = 32;

  bool Charge(uint64_t bytes) {
    exhausted_ |= bytes > budget_;
    if (!exhausted_) budget_ -= bytes;
    return !exhausted_;
  }

  absl::Status CheckBudget() const {
    if (!exhausted_) return absl::OkStatus();
    return OverLimit("the .tflite file's tables expand to more than ", kExpansion,
                     " times its size");
  }

  // The verifier does not check that 8-byte elements are aligned, hence memcpy.
  template <typename T>
  std::vector<T> Copy(const List<T>* list) {
    if (SizeOf(list) == 0 || !Charge(list->size() * sizeof(T))) return {};
    std::vector<T> values(list->size());
    std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
    return values;
  }

  std::string Copy(const flatbuffers::String* text) {
    return text != nullptr && Charge(text->size()) ? text->str() : "";
  }

  std::vector<NamedTensor> ReadNames(const List<flatbuffers::Offset<schema::NamedTensor>>* list) {
    std::vector<NamedTensor> names;
    for (uint32_t i = 0; i < SizeOf(list) && Charge(sizeof(NamedTensor)); ++i) {
      names.push_back({Copy(list->Get(i)->name()), static_cast<int32_t>(list->Get(i)->tensor())});
    }
    return names;
  }

  // Bytes are either in the FlatBuffer or, if `offset` is above 1, elsewhere in the file.
  absl::StatusOr<std::span<const std::byte>> FindBytes(const List<uint8_t>* list, uint64_t offset,
                                                       uint64_t size) {
    std::span<const std::byte> bytes;
    if (offset > 1) {
      if (offset > file_.size() || size > file_.size() - offset) {
        return InvalidArgument(size, " bytes at offset ", offset,
                               " lie outside the file, which may be truncated");
      }
      bytes = file_.subspan(offset, size);
    } else if (list != nullptr) {
      bytes = std::as_bytes(std::span(list->data(), list->size()));
    }
    Charge(bytes.size());
    NNHAL_RETURN_IF_ERROR(CheckBudget());
    return bytes;
  }

  absl::StatusOr<SourceGraph> ReadGraph(const schema::Subgraph& subgraph) {
    Charge(sizeof(SourceGraph) + SizeOf(subgraph.tensors()) * sizeof(Tensor) +
           SizeOf(subgraph.operators()) * sizeof(Node));
    NNHAL_RETURN_IF_ERROR(CheckBudget());
    SourceGraph graph = {.inputs = Copy(subgraph.inputs()), .outputs = Copy(subgraph.outputs())};
    graph.tensors.resize(SizeOf(subgraph.tensors()));
    graph.nodes.resize(SizeOf(subgraph.operators()));
    for (uint32_t i = 0; i < graph.tensors.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(ReadTensor(*subgraph.tensors()->Get(i), graph.tensors[i]), "tensor ",
                            i);
    }
    for (uint32_t i = 0; i < graph.nodes.size(); ++i) {
      NNHAL_RETURN_IF_ERROR(ReadNode(*subgraph.operators()->Get(i), graph.nodes[i]), "node ", i);
    }
    NNHAL_RETURN_IF_ERROR(CheckBudget());
    return graph;
  }

  absl::Status ReadTensor(const schema::Tensor& source, Tensor& tensor) {
    if (source.external_buffer() != 0) {
      return Unsupported("external_buffer is not supported: the data must be in the file itself");
    }
    // Buffer 0 stands for no data, even in a file that has no buffers.
    if (source.buffer() > 0) {
      if (source.buffer() >= buffers_.size()) {
        return InvalidArgument("there is no buffer ", source.buffer(), " among ", buffers_.size());
      }
      tensor.data = buffers_[source.buffer()];
    }
    tensor.type = static_cast<TensorType>(source.type());
    tensor.shape = Copy(source.shape());
    tensor.name = Copy(source.name());
    tensor.signature = Copy(source.signature());
    tensor.has_rank = source.has_rank();
    tensor.is_variable = source.is_variable();
    if (source.sparsity() != nullptr) {
      NNHAL_ASSIGN_OR_RETURN(tensor.sparsity, ReadSparsity(*source.sparsity()));
    }
    if (const schema::Quantization* quantization = source.quantization()) {
      tensor.quantization = {Copy(quantization->scales()), Copy(quantization->zero_points()),
                             quantization->axis()};
      if (const schema::Blockwise* blocks = quantization->scheme_as_Blockwise()) {
        tensor.blocks = {blocks->scales(), blocks->zero_points(), blocks->block_size(),
                         Copy(blocks->block_shape())};
      } else {
        tensor.scheme = NameOf(quantization->scheme_type());
      }
    }
    return absl::OkStatus();
  }

  // `list` is a table of the given kind.
  std::vector<int32_t> ReadIndices(schema::IndexList kind, const void* list) {
    const auto widen = [&](const auto* table) {
      const auto values = Copy(table != nullptr ? table->values() : nullptr);
      return std::vector<int32_t>(values.begin(), values.end());
    };
    switch (kind) {
      case schema::IndexList::IntList:
        return widen(static_cast<const schema::IntList*>(list));
      case schema::IndexList::ShortList:
        return widen(static_cast<const schema::ShortList*>(list));
      case schema::IndexList::ByteList:
        return widen(static_cast<const schema::ByteList*>(list));
      default:
        return {};
    }
  }

  absl::StatusOr<Sparsity> ReadSparsity(const schema::Sparsity& source) {
    Sparsity sparsity = {Copy(source.order()), Copy(source.block_axes())};
    for (uint32_t i = 0; i < SizeOf(source.levels()) && Charge(sizeof(Sparsity::Level)); ++i) {
      const schema::Level& level = *source.levels()->Get(i);
      if (level.format() > 1)
        return Unsupported("sparse format ", int{level.format()}, " is unknown");
      sparsity.levels.push_back({level.format() == 0, level.size(),
                                 ReadIndices(level.segments_type(), level.segments()),
                                 ReadIndices(level.indices_type(), level.indices())});
    }
    return sparsity;
  }

  absl::Status ReadNode(const schema::Operator& source, Node& node) {
    if (source.code_index() >= SizeOf(model_.operator_codes())) {
      return InvalidArgument("there is no operator code ", source.code_index(), " among ",
                             SizeOf(model_.operator_codes()));
    }
    if (source.custom_format() != 0) {
      return Unsupported("custom_options_format ", int{source.custom_format()}, " is unknown");
    }
    const schema::OperatorCode& code = *model_.operator_codes()->Get(source.code_index());
    node.builtin = std::max<int32_t>(code.short_code(), code.code());
    node.custom_name = Copy(code.custom_name());
    node.inputs = Copy(source.inputs());
    node.outputs = Copy(source.outputs());
    node.intermediates = Copy(source.intermediates());
    NNHAL_ASSIGN_OR_RETURN(
        node.custom_options,
        FindBytes(source.custom_options(), source.custom_offset(), source.custom_size()));
    ReadLayerOptions(source, node.options);
    ReadMathOptions(source, node.options);
    ReadRecurrentOptions(source, node.options);
    ReadCallOptions(source, node.options);
    ReadShapeOptions(source, node.options);
    ReadStablehloOptions(source, node.options);
    return absl::OkStatus();
  }

  // Each accessor gives null unless the options are of its kind.
  static void ReadLayerOptions(const schema::Operator& source, Options& options) {
    if (const auto* table = source.options_as_Convolution()) ReadWindow(*table, options);
    if (const auto* table = source.options_as_Depthwise()) ReadWindow(*table, options);
    if (const auto* table = source.options_as_TransposedConvolution()) ReadWindow(*table, options);
    if (const auto* table = source.options_as_Pooling()) {
      ReadWindow(*table, options);
      options.window_width = table->window_width();
      options.window_height = table->window_height();
    }
    if (const auto* table = source.options_as_FullyConnected()) {
      options.activation = table->activation();
      options.weights_format = static_cast<WeightsFormat>(table->weights_format());
      if (const List<uint8_t>* spec = table->quant_spec(); SizeOf(spec) > 0) {
        options.quant_spec = std::as_bytes(std::span(spec->data(), spec->size()));
      }
      options.keep_dimensions = table->keep_dimensions();
    }
    if (const auto* table = source.options_as_Convolution3d()) {
      ReadWindow(*table, options);
      options.stride_depth = table->stride_depth();
      options.dilation_depth = table->dilation_depth();
    }
    if (const auto* table = source.options_as_MatrixProduct()) {
      options.transpose_a = table->transpose_a();
      options.transpose_b = table->transpose_b();
    }
    if (const auto* table = source.options_as_Projection()) options.projection_type = table->type();
    if (const auto* table = source.options_as_SparseLookup()) {
      options.combiner = static_cast<Combiner>(table->combiner());
    }
  }

  void ReadMathOptions(const schema::Operator& source, Options& options) {
    for (const schema::Sum* table : {source.options_as_Add(), source.options_as_Sub()}) {
      if (table != nullptr) options.activation = table->activation();
    }
    for (const schema::Arithmetic* table :
         {source.options_as_Mul(), source.options_as_Div(), source.options_as_L2Normalization()}) {
      if (table != nullptr) options.activation = table->activation();
    }
    if (const auto* table = source.options_as_ResponseNormalization()) {
      options.radius = table->radius();
      options.bias = table->bias();
      options.alpha = table->alpha();
      options.beta = table->beta();
    }
    if (const auto* table = source.options_as_Softmax()) options.beta = table->beta();
    if (const auto* table = source.options_as_LeakyRelu()) options.alpha = table->alpha();
    if (const auto* table = source.options_as_Reduction()) {
      options.keep_dimensions = table->keep_dimensions();
    }
    if (const auto* table = source.options_as_Gelu()) options.approximate = table->approximate();
    if (const auto* table = source.options_as_Buckets()) {
      options.boundaries = Copy(table->boundaries());
    }
    if (const auto* table = source.options_as_Cumsum()) {
      options.exclusive = table->exclusive();
      options.reverse = table->reverse();
    }
    if (const auto* table = source.options_as_FakeQuantization()) {
      options.lowest = table->lowest();
      options.highest = table->highest();
      options.bits = table->bits();
      options.narrow_range = table->narrow_range();
    }
    if (const auto* table = source.options_as_Random()) {
      options.seed = table->seed();
      options.second_seed = table->second_seed();
    }
    if (const auto* table = source.more_options_as_RandomBits()) {
      options.algorithm = static_cast<RandomAlgorithm>(table->algorithm());
    }
  }

  static void ReadRecurrentOptions(const schema::Operator& source, Options& options) {
    if (const auto* table = source.options_as_Rnn()) ReadCell(*table, options);
    if (const auto* table = source.options_as_SequenceRnn()) ReadCell(*table, options);
    if (const auto* table = source.options_as_BidirectionalRnn()) ReadCell(*table, options);
    if (const auto* table = source.options_as_BidirectionalLstm()) ReadCell(*table, options);
    if (const auto* table = source.options_as_Lstm()) {
      ReadCell(*table, options);
      options.kernel_type = table->kernel();
    }
    if (const auto* table = source.options_as_SequenceLstm()) ReadCell(*table, options);
    if (const auto* table = source.options_as_Svdf()) {
      ReadCell(*table, options);
      options.svdf_rank = table->rank();
    }
  }

  void ReadCallOptions(const schema::Operator& source, Options& options) {
    if (const auto* table = source.options_as_Branch()) {
      options.then_graph = table->then_graph();
      options.else_graph = table->else_graph();
    }
    if (const auto* table = source.more_options_as_Case()) {
      options.branches = Copy(table->branches());
    }
    if (const auto* table = source.options_as_Loop()) {
      options.condition_graph = table->condition_graph();
      options.body_graph = table->body_graph();
    }
    if (const auto* table = source.options_as_CallOnce()) options.body_graph = table->body_graph();
    if (const auto* table = source.more_options_as_Composite()) {
      options.body_graph = table->body_graph();
      options.composite_name = Copy(table->name());
      options.composite_version = table->version();
      if (const List<uint8_t>* bytes = table->attributes();
          bytes != nullptr && table->attributes_format() == 0) {
        options.composite_attributes = std::as_bytes(std::span(bytes->data(), bytes->size()));
      }
    }
    if (const auto* table = source.options_as_Handle()) {
      options.container = Copy(table->container());
      options.shared_name = Copy(table->shared_name());
    }
  }

  void ReadShapeOptions(const schema::Operator& source, Options& options) {
    if (const auto* table = source.options_as_Reshape()) {
      options.new_shape = Copy(table->new_shape());
    }
    if (const auto* table = source.options_as_Squeeze()) {
      options.squeezed_axes = Copy(table->axes());
    }
    if (const auto* table = source.options_as_Concatenation()) {
      options.axis = table->axis();
      options.activation = table->activation();
    }
    for (const schema::Pack* table : {source.options_as_Pack(), source.options_as_Unpack()}) {
      if (table == nullptr) continue;
      options.count = table->count();
      options.axis = table->axis();
    }
    for (const schema::Split* table :
         {source.options_as_Split(), source.options_as_SplitUnevenly()}) {
      if (table != nullptr) options.count = table->count();
    }
    for (const schema::Indices* table :
         {source.options_as_ArgMax(), source.options_as_ArgMin(), source.options_as_Shape()}) {
      if (table != nullptr) options.output_type = static_cast<TensorType>(table->output_type());
    }
    if (const auto* table = source.options_as_Unique()) {
      options.output_type = static_cast<TensorType>(table->index_type());
    }
    if (const auto* table = source.options_as_OneHot()) options.axis = table->axis();
    if (const auto* table = source.options_as_Gather()) {
      options.axis = table->axis();
      options.batch_dimensions = table->batch_dimensions();
    }
    if (const auto* table = source.options_as_ReverseSequence()) {
      options.axis = table->axis();
      options.batch_axis = table->batch_axis();
    }
    if (const auto* table = source.options_as_MirrorPad()) options.mirror_mode = table->mode();
    if (const auto* table = source.options_as_Bilinear()) ReadSampling(*table, options);
    if (const auto* table = source.options_as_Nearest()) ReadSampling(*table, options);
    for (const schema::Blocks* table :
         {source.options_as_SpaceToDepth(), source.options_as_DepthToSpace()}) {
      if (table != nullptr) options.block_size = table->block_size();
    }
    if (const auto* table = source.options_as_StridedSlice()) {
      options.begin_mask = table->begin_mask();
      options.end_mask = table->end_mask();
      options.shrink_mask = table->shrink_mask();
      options.ellipsis_mask = table->ellipsis_mask();
      options.new_axis_mask = table->new_axis_mask();
      options.end_is_offset = table->end_is_offset();
    }
  }

  template <typename Table>
  SliceIndexing ReadIndexing(const Table& table) {
    return {Copy(table.window_axes()), Copy(table.collapsed_axes()), Copy(table.indexed_axes()),
            table.index_axis()};
  }

  void ReadStablehloOptions(const schema::Operator& source, Options& options) {
    if (const auto* table = source.more_options_as_GatherSlices()) {
      options.slices = ReadIndexing(*table);
      options.slices.sizes = Copy(table->sizes());
    }
    if (const auto* table = source.more_options_as_ScatterSlices()) {
      options.slices = ReadIndexing(*table);
      options.body_graph = table->body_graph();
    }
    if (const auto* table = source.more_options_as_EdgePadding()) {
      options.edges = {Copy(table->low()), Copy(table->high()), Copy(table->interior())};
    }
    if (const auto* table = source.more_options_as_SlidingWindow()) {
      options.window = {Copy(table->sizes()), Copy(table->strides()), Copy(table->dilations()),
                        Copy(table->base_dilations()), Copy(table->padding())};
      options.body_graph = table->body_graph();
    }
    if (const auto* table = source.more_options_as_WindowFunction()) {
      options.reduce_function = table->function();
    }
  }

  std::span<const std::byte> file_;
  const schema::Model& model_;
  std::vector<std::span<const std::byte>> buffers_;
  uint64_t budget_;
  bool exhausted_ = false;
};

}  // namespace

absl::StatusOr<SourceFile> ReadSource(std::span<const std::byte> file) {
  // A file of 2 GiB or more keeps its constants after the FlatBuffer.
  const size_t size = std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  constexpr int kMaxTableDepth = 8;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(file.data()), size,
                                 kMaxTableDepth, kMaxOperands);
  if (!schema::VerifyModelBuffer(verifier)) {
    return InvalidArgument("the .tflite file is truncated or damaged (it has ",
                           Counted(std::ssize(file), "byte"), ")");
  }
  return Reader(file).Read();
}

}  // namespace nnhal::tflite
