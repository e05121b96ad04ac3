// Random networks of many operations. They show faults that no single operation can: in constant
// folding, in fusion, and in tensors that share arena memory.
#include <algorithm>
#include <cmath>

#include "tests/vts/cases/families.h"
#include "tests/vts/harness/graph_builder.h"

namespace nnhal::vts {
namespace {

constexpr int kSame = 1;

// An NHWC tensor whose values are of the order of 1.
struct Image {
  int32_t operand = 0;
  OperandInfo info;
  int depth = 0;  // The most roundings on any path to it.

  int64_t channels() const { return info.dimensions[3]; }
};

class Network {
 public:
  Network(Random& random, OperandType type) : random_(random), type_(type) {}

  TestCase Build() && {
    const Dimensions shape = {random_.Int(1, 2), random_.Int(2, 9), random_.Int(2, 9),
                              random_.Pick({1, 3, 4, 8, 13, 16, 19})};
    for (int64_t count = random_.Int(1, 2); count > 0; --count) {
      const Value input = random_.Tensor(type_, shape, -2, 2);
      images_.push_back({builder_.Add(input), input});
    }
    for (int64_t count = random_.Int(3, 14); count > 0; --count) {
      const auto layer =
          random_.Pick({&Network::Convolve, &Network::Convolve, &Network::Combine,
                        &Network::Combine, &Network::Clamp, &Network::Clamp, &Network::Gate,
                        &Network::Pool, &Network::Concatenate, &Network::Rearrange});
      // Mostly a chain, with some branches from further back.
      const Image input = random_.Chance(0.75) ? images_.back() : Any();
      (this->*layer)(input);
    }
    return Finish();
  }

 private:
  Image Any() { return images_[random_.Int(0, std::ssize(images_) - 1)]; }

  // An earlier image that equals `image` in its first `axes` dimensions. It may be `image` itself.
  Image Matching(const Image& image, int axes) {
    const Dimensions& shape = image.info.dimensions;
    for (int attempt = 0; attempt < 8; ++attempt) {
      Image other = Any();
      if (std::equal(shape.begin(), shape.begin() + axes, other.info.dimensions.begin())) {
        return other;
      }
    }
    return image;
  }

  OperandInfo Fresh(const Dimensions& shape) {
    return random_.Tensor(type_, {1}, -3, 3).WithShape(shape);
  }

  int Activation() { return random_.Pick({0, 0, 0, 1, 2, 3}); }

  // `rest` follows `inputs` among the arguments.
  Image Apply(OperationType type, const std::vector<Image>& inputs, const Values& rest,
              const OperandInfo& result) {
    std::vector<int32_t> arguments;
    int depth = 0;
    for (const Image& input : inputs) {
      arguments.push_back(input.operand);
      depth = std::max(depth, input.depth + 1);
    }
    for (const Value& value : rest) arguments.push_back(builder_.Add(value));
    const Image output = {builder_.Temporary(result), result, depth};
    builder_.Apply(type, arguments, {output.operand});
    return output;
  }

  // Half the time it is computed from another constant, which a driver can do once.
  Image Constant(const Value& value) {
    Image stored = {builder_.Add(random_.Chance() ? value.Constant() : value.InPool()), value};
    if (value.channels() != nullptr || random_.Chance()) return stored;
    Image computed = IsQuantized(type_) ? Apply(kReverse, {stored}, {Ints({0})}, value)
                                        : Apply(kNeg, {stored}, {}, value);
    computed.depth = 0;
    return computed;
  }

  void Convolve(const Image& input) {
    const bool depthwise = random_.Chance(0.4);
    const int64_t size = random_.Pick({1, 3});
    const int64_t stride = random_.Pick({1, 1, 2});
    const int64_t channels = depthwise || random_.Chance() ? input.channels() : random_.Int(1, 20);
    const Dimensions shape = depthwise ? Dimensions{1, size, size, channels}
                                       : Dimensions{channels, size, size, input.channels()};
    // Such weights neither grow nor shrink a signal, or its error.
    const double bound = std::sqrt(3.0 * channels / static_cast<double>(ElementCount(shape)));
    const Value filter = random_.Tensor(type_, shape, -bound, bound);
    Values rest = {random_.BiasFor(input.info, filter, channels).Constant(), kSame, stride, stride};
    if (depthwise) rest.emplace_back(1);
    rest.emplace_back(Activation());
    const Image weights = Constant(filter);
    images_.push_back(Apply(depthwise ? kDepthwiseConv2d : kConv2d, {input, weights}, rest,
                            Fresh(Strided(input, stride, channels))));
  }

  void Combine(const Image& input) {
    const OperationType type = random_.Pick({kAdd, kAdd, kSub, kMul});
    const Image other =
        type != kMul && random_.Chance(0.7)
            ? Matching(input, 4)
            : Constant(random_.Tensor(type_, random_.BroadcastableTo(input.info.dimensions)));
    const Values activation = {Activation()};
    images_.push_back(Apply(type, {input, other}, activation, Fresh(input.info.dimensions)));
  }

  void Clamp(const Image& input) {
    images_.push_back(Apply(random_.Pick({kRelu, kRelu1, kRelu6}), {input}, {}, input.info));
  }

  // x * logistic(x), with the gate taken from the mean of each channel half the time.
  void Gate(const Image& input) {
    Image source = input;
    if (random_.Chance()) {
      source = Apply(kMean, {input}, {Ints({1, 2}), 1},
                     input.info.WithShape({input.info.dimensions[0], 1, 1, input.channels()}));
    }
    OperandInfo gate = source.info;
    if (IsQuantized(type_)) {
      gate.scale = 1.0F / 256;
      gate.zero_point = type_ == kTensorQuant8Asymm ? 0 : -128;
    }
    const Image factor = Apply(kLogistic, {source}, {}, gate);
    images_.push_back(Apply(kMul, {input, factor}, {0}, Fresh(input.info.dimensions)));
  }

  void Pool(const Image& input) {
    const OperationType type = random_.Pick({kMaxPool2d, kAveragePool2d});
    const int64_t stride = random_.Int(1, 2);
    const int64_t size = random_.Int(2, 3);
    images_.push_back(Apply(type, {input}, {kSame, stride, stride, size, size, Activation()},
                            input.info.WithShape(Strided(input, stride, input.channels()))));
  }

  void Concatenate(const Image& input) {
    const bool along_batches = random_.Chance(0.3);
    const Image other = Matching(input, along_batches ? 4 : 3);
    const int axis = along_batches ? 0 : 3;
    Dimensions shape = input.info.dimensions;
    shape[axis] += other.info.dimensions[axis];
    images_.push_back(Apply(kConcatenation, {input, other}, {axis}, input.info.WithShape(shape)));
  }

  void Rearrange(const Image& input) {
    const OperationType type = random_.Pick({kReshape, kReshape, kTranspose, kPad});
    Dimensions shape = input.info.dimensions;
    if (type == kPad) {
      shape[1] += 1;
      shape[2] += 2;
    } else {
      std::swap(shape[1], shape[2]);
    }
    const Value argument = type == kPad ? I32({4, 2}, {0, 0, 0, 1, 1, 1, 0, 0}).Constant()
                                        : Ints(type == kReshape ? shape : Dimensions{0, 2, 1, 3});
    images_.push_back(Apply(type, {input}, {argument}, input.info.WithShape(shape)));
  }

  static Dimensions Strided(const Image& input, int64_t stride, int64_t channels) {
    const Dimensions& shape = input.info.dimensions;
    return {shape[0], DivideRoundingUp(shape[1], stride), DivideRoundingUp(shape[2], stride),
            channels};
  }

  // The outputs are the last image, most that nothing reads, and a few that something does.
  TestCase Finish() {
    TestCase test = {.main = builder_.graph()};
    const bool forget_shapes = random_.Chance(0.2);
    for (const Image& image : images_) {
      TestOperand& operand = test.main.operands[image.operand];
      if (!IsComputed(operand.lifetime)) continue;
      const bool is_read = std::ranges::any_of(test.main.operations, [&](const Operation& reader) {
        return std::ranges::count(reader.inputs, image.operand) > 0;
      });
      if (&image == &images_.back() || random_.Chance(is_read ? 0.1 : 0.8)) {
        operand.lifetime = OperandLifetime::kSubgraphOutput;
        test.main.outputs.push_back(image.operand);
        test.tolerance_factor = std::max<double>(test.tolerance_factor, image.depth);
      } else if (forget_shapes) {
        operand.dimensions.clear();
      }
    }
    return test;
  }

  Random& random_;
  OperandType type_;
  GraphBuilder builder_;
  std::vector<Image> images_;
};

}  // namespace

void AddGraphCases(CaseList& cases) {
  for (const auto& [name, type] : {std::pair("float32", kTensorFloat32),
                                   {"float16", kTensorFloat16},
                                   {"quant8", kTensorQuant8Asymm},
                                   {"quant8_signed", kTensorQuant8AsymmSigned}}) {
    cases.Generator({Text("graph/", name), 100,
                     [type = type](Random& random) { return Network(random, type).Build(); }});
  }
}

}  // namespace nnhal::vts
