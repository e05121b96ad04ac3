#include "tests/driver/passes/graph_parser.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <iterator>
#include <map>
#include <random>
#include <sstream>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "driver/passes/rewriter.h"
#include "hal/graph/constant_bytes.h"
#include "hal/model/elements.h"
#include "hal/operations/general/activations.h"
#include "hal/operations/general/attention.h"
#include "hal/operations/general/conversion.h"
#include "hal/operations/general/convolution.h"
#include "hal/operations/general/indexing.h"
#include "hal/operations/general/matrix.h"
#include "hal/operations/general/normalization.h"
#include "hal/operations/general/padding.h"
#include "hal/operations/general/pooling.h"
#include "hal/operations/general/rearrangement.h"
#include "hal/operations/general/reduction.h"
#include "hal/operations/general/reshaping.h"

namespace nnhal::driver {
namespace {

using Words = std::vector<std::string>;

int Choice(const Words& choices, const std::string& word) {
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end()) throw std::invalid_argument("unknown word " + word);
  return static_cast<int>(found - choices.begin());
}

class Parser {
 public:
  Graph Parse(const std::string& text) && {
    graph_.sizes = std::make_shared<SizeTable>();
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
      Split(line);
      if (!words_.empty()) ParseLine();
    }
    const auto is_open = [](const Tensor& tensor) { return HasOpenSize(tensor.dimensions); };
    if (std::ranges::none_of(graph_.tensors, is_open)) graph_.sizes = nullptr;
    return std::move(graph_);
  }

 private:
  void Split(const std::string& line) {
    std::string spaced;
    for (const char c : line) {
      spaced += std::string_view(":=,[]()*").find(c) != std::string_view::npos
                    ? std::string{' ', c, ' '}
                    : std::string{c};
    }
    std::istringstream stream(spaced);
    words_.assign(std::istream_iterator<std::string>(stream), {});
    next_ = 0;
  }

  std::string Take() { return words_.at(next_++); }
  bool Accept(const std::string& word) {
    if (next_ == words_.size() || words_[next_] != word) return false;
    ++next_;
    return true;
  }

  int64_t ParseSize() {
    const std::string word = Take();
    const int64_t size =
        std::isdigit(word[0]) != 0 || word[0] == '-' ? std::stoll(word) : graph_.sizes->Named(word);
    return Accept("*") ? graph_.sizes->Multiply(size, ParseSize()) : size;
  }

  Dimensions ParseList() {
    Dimensions list;
    while (!Accept("]")) {
      list.push_back(ParseSize());
      Accept(",");
    }
    return list;
  }

  TensorType ParseType() {
    TensorType type = {ElementTypeWithShortName(Take()).value()};
    if (Accept("[")) type.dimensions = ParseList();
    if (!Accept("(")) return type;
    if (Accept("scales") && Accept("along")) {
      type.quantization.channels = std::make_shared<ChannelQuantization>(ParseScales(type));
    } else {
      type.quantization.scale = std::stof(Take());
      Accept(",");
      type.quantization.zero_point = std::stoi(Take());
    }
    Accept(")");
    return type;
  }

  // Neighbors get different scales and zero points.
  ChannelQuantization ParseScales(const TensorType& type) {
    ChannelQuantization channels = {.axis = std::stoi(Take())};
    int64_t count = type.dimensions[channels.axis];
    if (Accept("in") && Accept("blocks") && Accept("of")) {
      channels.block_size = std::stoi(Take());
      count = type.element_count() / count * DivideRoundingUp(count, channels.block_size);
    }
    for (int32_t i = 0; i < count; ++i) {
      channels.scales.push_back(static_cast<float>(1 + i % 7) / 64);
      channels.zero_points.push_back(i % 2);
    }
    return channels;
  }

  std::vector<TensorId> ParseOperands() {
    std::vector<TensorId> ids;
    do {
      const std::string word = Take();
      if (word == "_" || names_.contains(word)) {
        ids.push_back(word == "_" ? kNoTensor : names_[word]);
      } else {
        ids.push_back(Add(ScalarConstant(ElementType::kFloat32, std::stof(word))));
      }
    } while (Accept(","));
    return ids;
  }

  TensorId Add(Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(graph_.tensors.size() - 1);
  }

  void ParseLine() {
    if (Accept("output")) {
      graph_.outputs = ParseOperands();
      return;
    }
    const std::string name = Take();
    type_ = Accept(":") ? std::optional(ParseType()) : std::nullopt;
    Accept("=");
    const std::string op = Take();
    if (op == "input") {
      graph_.inputs.push_back(names_[name] = Add({type_.value()}));
    } else if (op == "constant") {
      names_[name] = Add({type_.value(), SeededValues(type_.value(), graph_.tensors.size())});
    } else {
      Node node = {.op = OpNamed(absl::AsciiStrToUpper(op)).value(),
                   .inputs = ParseOperands(),
                   .source_operations = {static_cast<int32_t>(graph_.nodes.size())}};
      ParseAttributes();
      node.activation = static_cast<Activation>(
          Choice({"", "relu", "relu1", "relu6"}, words_by_name_["activation"]));
      node.parameters = Parameters(node);
      node.outputs = {names_[name] = Add({type_ ? *type_ : Broadcast(node)})};
      graph_.nodes.push_back(std::move(node));
    }
  }

  void ParseAttributes() {
    words_by_name_.clear();
    lists_.clear();
    while (next_ < words_.size()) {
      const std::string name = Take();
      Accept("=");
      if (Accept("[")) {
        lists_[name] = ParseList();
      } else {
        words_by_name_[name] = Take();
      }
    }
  }

  bool Flag(const std::string& name) const { return words_by_name_.contains(name); }
  double Number(const std::string& name, double usual) const {
    return Flag(name) ? std::stod(words_by_name_.at(name)) : usual;
  }
  Dimensions List(const std::string& name, const Dimensions& usual) const {
    return lists_.contains(name) ? lists_.at(name) : usual;
  }
  const Dimensions& Shape(const Node& node, int input) const {
    return graph_.tensors[node.inputs[input]].dimensions;
  }

  TensorType Broadcast(const Node& node) const {
    TensorType type = graph_.tensors[node.inputs[node.op == Op::kSelect ? 1 : 0]];
    for (const TensorId id : IsElementwise(node.op) ? node.inputs : std::vector<TensorId>()) {
      type.dimensions =
          graph_.sizes->Broadcast(type.dimensions, graph_.tensors[id].dimensions).value();
    }
    if (node.op >= Op::kEqual && node.op <= Op::kGreaterEqual) type.element = ElementType::kBool;
    return type;
  }

  void Infer(const Node& node, Dimensions shape) {
    if (!type_) type_ = graph_.tensors[node.inputs[0]].WithShape(std::move(shape));
  }

  Window ParseWindow(const Node& node) const {
    const Layout layout = Flag("nchw") ? Layout::kNchw : Layout::kNhwc;
    const Dimensions size = List("window", {1, 1});
    const Dimensions stride = List("stride", {1, 1});
    const Dimensions padding = List("padding", {0, 0, 0, 0});
    return {{size[0], stride[0], 1, padding[0], padding[1]},
            {size[1], stride[1], 1, padding[2], padding[3]},
            ImageShape::Of(Shape(node, 0), layout),
            ImageShape::Of(type_.value().dimensions, layout)};
  }

  MatMulParameters ParseMatMul(const Node& node) {
    const Dimensions& a = Shape(node, 0);
    const Dimensions batches(a.begin(), a.end() - 2);
    const int64_t columns = Shape(node, 1).end()[Flag("transpose_b") ? -2 : -1];
    Dimensions shape = a;
    shape.back() = columns;
    Infer(node, shape);
    const Dimensions of_b = Shape(node, 1).size() > 2 ? batches : Dimensions(batches.size(), 1);
    return {batches, batches, of_b, a.end()[-2], a.back(), columns, false, Flag("transpose_b")};
  }

  AttentionParameters ParseAttention(const Node& node) const {
    const Dimensions& queries = Shape(node, 0);
    return {{queries.begin(), queries.end() - 2},
            queries.end()[-2],
            Shape(node, 1).end()[Flag("transposed_keys") ? -1 : -2],
            queries.back(),
            Shape(node, 2).end()[Flag("transposed_values") ? -2 : -1],
            Number("scale", 1),
            Flag("transposed_keys"),
            Flag("transposed_values"),
            Flag("zeroes_masked_rows"),
            Flag("mask_replaces"),
            Flag("zeroes_nan_rows")};
  }

  ReductionParameters ParseReduction(const Node& node) {
    ReductionParameters reduction = {static_cast<Reduction>(Choice(
        {"sum", "product", "mean", "max", "min", "all", "any", "argmax"}, words_by_name_["kind"]))};
    Dimensions shape = Shape(node, 0);
    for (const int64_t axis : lists_["axes"]) {
      reduction.axes[axis] = true;
      shape[axis] = 1;
    }
    Infer(node, shape);
    return reduction;
  }

  PadParameters ParsePad(const Node& node) {
    PadParameters pad = {lists_["before"], type_.value().dimensions,
                         Flag("reflect") ? PadMode::kReflect : PadMode::kConstant};
    for (size_t axis = 0; axis < pad.after.size(); ++axis)
      pad.after[axis] -= pad.before[axis] + Shape(node, 0)[axis];
    return pad;
  }

  std::any Parameters(const Node& node) {
    const auto axis = static_cast<int>(Number("axis", 0));
    switch (node.op) {
      case Op::kConvolution:
        return ConvolutionParameters{ParseWindow(node)};
      case Op::kPool:
        return PoolingParameters{
            ParseWindow(node),
            static_cast<Pooling>(Choice({"average", "max", "l2"}, words_by_name_["kind"])),
            Flag("padding_counts")};
      case Op::kGather:
        return GatherParameters{axis};
      case Op::kMatMul:
      case Op::kCompressedMatMul:
        return ParseMatMul(node);
      case Op::kAttention:
        return ParseAttention(node);
      case Op::kReduce:
        return ParseReduction(node);
      case Op::kPad:
        return ParsePad(node);
      case Op::kTranspose:
        Infer(node, Permuted(Shape(node, 0), lists_["permutation"]));
        return TransposeParameters{lists_["permutation"]};
      case Op::kSlice:
        return SliceParameters{lists_["begin"],
                               List("stride", Dimensions(lists_["begin"].size(), 1)),
                               type_.value().dimensions};
      case Op::kSoftmax:
      case Op::kLogSoftmax:
        return SoftmaxParameters{axis, Number("beta", 1)};
      case Op::kConcat:
        return JoinParameters{axis};
      case Op::kLayerNorm:
      case Op::kRmsNorm:
        return NormParameters{Number("epsilon", 0)};
      case Op::kGelu:
        return GeluParameters{Flag("approximate")};
      case Op::kCast:
        return CastParameters();
      default:
        return {};
    }
  }

  Graph graph_;
  std::map<std::string, TensorId> names_;

  // Of the present line.
  Words words_;
  size_t next_ = 0;
  std::optional<TensorType> type_;
  std::map<std::string, std::string> words_by_name_;
  std::map<std::string, Dimensions> lists_;
};

}  // namespace

Graph ParseGraph(const std::string& text) { return Parser().Parse(text); }

std::shared_ptr<const std::byte> SeededValues(const TensorType& type, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<std::byte> bytes(type.byte_size());
  const ValueRange range = IsFloat(type.element) ? ValueRange{-2, 2} : RangeOf(type.element);
  for (int64_t i = 0; i < type.element_count(); ++i) {
    const double value = std::uniform_real_distribution(range.lowest, range.highest)(random);
    StoreElement(type.element, bytes.data(), i, IsFloat(type.element) ? value : std::round(value));
  }
  return CopyOfBytes(bytes.data(), std::ssize(bytes));
}

}  // namespace nnhal::driver
