#include "tests/driver/shapes/open_models.h"

#include <algorithm>

#include "hal/operations/built_in_types.h"

namespace nnhal::open_models {
namespace {

using built_in::General;
using enum OperationType;

constexpr Activation kNone = Activation::kNone;
constexpr int32_t kSame = 1;
constexpr int32_t kValid = 2;

OperandId Join(ModelBuilder& b, std::vector<OperandOrScalar> parts) {
  parts.emplace_back(0);
  return b.Apply(General(kConcatenation), parts);
}

class EncoderBuilder {
 public:
  EncoderBuilder(int32_t width, int32_t heads) : width_(width), heads_(heads) {}

  ValidatedModel Build(int layers) {
    OperandId x = b_.Input(Float32Tensor({0, 0, width_}));
    const OperandId mask = b_.Input(Float32Tensor({0, 1, 1, 0}));
    for (int i = 0; i < layers; ++i) {
      x = Norm(Add(x, Dense(Attend(x, mask), {width_}, width_, width_)));
      const OperandId wide =
          b_.Apply(built_in::kGelu, {Dense(x, {2 * width_}, width_, 2 * width_), false});
      x = Norm(Add(x, Dense(wide, {width_}, 2 * width_, width_)));
    }
    b_.Output(x);
    return b_.Build().value();
  }

 private:
  OperandId Add(OperandId x, OperandId y) { return b_.Apply(kAdd, {x, y, kNone}); }
  OperandId Mul(OperandId x, OperandId y) { return b_.Apply(kMul, {x, y, kNone}); }
  OperandId Scalar(float value) { return b_.Constant<float>(Float32Tensor({1}), {value}); }

  OperandId Dense(OperandId x, std::vector<int32_t> tail, int32_t depth, int32_t units) {
    const OperandId rows = b_.Apply(kFullyConnected, {x, RandomWeights(b_, {units, depth}, random_),
                                                      RandomWeights(b_, {units}, random_), kNone});
    const OperandId head = b_.Apply(
        kSlice, {b_.Apply(built_in::kShape, {x}), b_.Ints({0}), b_.Ints({2})}, Int32Tensor({2}));
    return b_.Apply(kReshape, {rows, Join(b_, {head, b_.Ints(std::move(tail))})});
  }

  OperandId Attend(OperandId x, OperandId mask) {
    const auto swap = [&](OperandId y) { return b_.Apply(kTranspose, {y, b_.Ints({0, 2, 1, 3})}); };
    const auto project = [&] { return swap(Dense(x, {heads_, width_ / heads_}, width_, width_)); };
    const OperandId scores = b_.Apply(kBatchMatmul, {project(), project(), false, true});
    const OperandId weights = b_.Apply(kSoftmax, {Add(Mul(scores, Scalar(0.5)), mask), 1.0});
    return swap(b_.Apply(kBatchMatmul, {weights, project(), false, false}));
  }

  OperandId Norm(OperandId x) {
    const auto mean = [&](OperandId y) { return b_.Apply(kMean, {y, b_.Ints({-1}), 1}); };
    const OperandId centered = b_.Apply(kSub, {x, mean(x), kNone});
    const OperandId scale = b_.Apply(kRsqrt, {Add(mean(Mul(centered, centered)), Scalar(1e-5F))});
    return Add(Mul(Mul(centered, scale), RandomWeights(b_, {width_}, random_)),
               RandomWeights(b_, {width_}, random_));
  }

  const int32_t width_;
  const int32_t heads_;
  ModelBuilder b_;
  std::mt19937 random_{1};
};

class ImageModelBuilder {
 public:
  explicit ImageModelBuilder(uint32_t seed) : random_(seed) {}

  ValidatedModel Build() {
    images_ = {b_.Input(Float32Tensor({0, 0, 0, 4}))};
    for (int steps = Pick(2, 5); steps > 0; --steps) images_.push_back(Step(images_.back()));
    b_.Output(images_.back());
    return b_.Build().value();
  }

 private:
  int32_t Pick(int32_t least, int32_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }
  OperandId Weights(const Dimensions& shape) { return RandomWeights(b_, shape, random_); }
  OperandId Earlier() { return images_[Pick(0, static_cast<int32_t>(images_.size()) - 1)]; }

  // A number, or one that follows from a size, perhaps through floats.
  OperandId Size() {
    const OperandId size = SizeOf(b_, Earlier(), Pick(1, 2));
    switch (Pick(0, 4)) {
      case 0:
        return b_.Ints({Pick(1, 3)});
      case 1:
        return b_.Apply(kSub, {size, b_.Ints({Pick(1, 3)}), kNone});
      case 2:
        return b_.Apply(kDiv, {size, b_.Ints({2}), kNone});
      case 3: {
        const OperandId real = b_.Apply(kCast, {size}, Float32Tensor({1}));
        return b_.Apply(kCast, {b_.Apply(kSqrt, {real})}, Int32Tensor({1}));
      }
      default:
        return size;
    }
  }

  OperandId Step(OperandId x) {
    const OperandInfo image = Float32Tensor({0, 0, 0, 4});
    const auto number = [&](int32_t value) { return b_.Ints({value}); };
    switch (Pick(0, 13)) {
      case 0:
        return b_.Apply(kConv2d,
                        {x, Weights({4, Pick(1, 3), Pick(1, 3), 4}), Weights({4}),
                         Pick(kSame, kValid), Pick(1, 3), Pick(1, 3), kNone},
                        image);
      case 1:
        return b_.Apply(
            Pick(0, 1) == 0 ? kMaxPool2d : kAveragePool2d,
            {x, Pick(kSame, kValid), Pick(1, 3), Pick(1, 2), Pick(1, 3), Pick(1, 3), kNone}, image);
      case 2: {
        const OperandId sizes =
            Join(b_, {b_.Ints({0, 0}), Size(), b_.Ints({Pick(0, 2), 1}), Size(), b_.Ints({0, 0})});
        const OperandId paddings = b_.Apply(kReshape, {sizes, b_.Ints({4, 2})});
        return Pick(0, 1) == 0 ? b_.Apply(kPad, {x, paddings}, image)
                               : b_.Apply(kMirrorPad, {x, paddings, Pick(0, 1)}, image);
      }
      case 3:
        return b_.Apply(kStridedSlice,
                        {x, b_.Ints({0, Pick(-3, 3), Pick(-3, 3), 0}),
                         Join(b_, {number(0), Size(), number(Pick(-1, 9)), number(0)}),
                         b_.Ints({1, Pick(1, 2), Pick(0, 3) == 0 ? -1 : 1, 1}), 9 + 2 * Pick(0, 3),
                         9 + 2 * Pick(0, 3), 0},
                        image);
      case 4:
        return b_.Apply(kSlice,
                        {x, Join(b_, {number(0), Size(), b_.Ints({0, 0})}),
                         Join(b_, {b_.Ints({-1, -1}), Size(), number(-1)})},
                        image);
      case 5:
        return b_.Apply(kResizeBilinear, {x, 0.5 * Pick(1, 4), 0.5 * Pick(1, 4), false}, image);
      case 6:
        return b_.Apply(kReshape, {x, Join(b_, {SizeOf(b_, x, 0), Size(), b_.Ints({-1, 4})})},
                        image);
      case 7:
        return b_.Apply(kAdd, {x, Earlier(), kNone}, image);
      case 8:
        return b_.Apply(kConcatenation, {x, Earlier(), Pick(1, 2)}, image);
      case 9:
        return b_.Apply(kReverse,
                        {b_.Apply(kTranspose, {x, b_.Ints({0, 2, 1, 3})}), number(Pick(0, 2))},
                        image);
      case 10:
        return b_.Apply(kTile, {x, Join(b_, {number(1), Size(), b_.Ints({1, 1})})}, image);
      case 11: {
        const OperandId twice =
            b_.Apply(kMul, {b_.Apply(built_in::kShape, {x}), b_.Ints({1, 2, 2, 1}), kNone});
        return b_.Apply(kTransposeConv2d,
                        {x, Weights({4, 3, 3, 4}), Weights({4}), twice, kSame, 2, 2, kNone, false},
                        image);
      }
      case 12:
        return b_.Apply(kBatchToSpaceNd,
                        {b_.Apply(kRelu, {b_.Apply(kSpaceToBatchNd,
                                                   {x, b_.Ints({2, 1}),
                                                    b_.Constant<int32_t>(Int32Tensor({2, 2}),
                                                                         {Pick(0, 1), 0, 0, 1})})}),
                         b_.Ints({2, 1})},
                        image);
      default:
        return b_.Apply(
            kDiv,
            {x, b_.Apply(kCast, {b_.Apply(kMaximum, {Size(), number(1)})}, Float32Tensor({1})),
             kNone},
            image);
    }
  }

  ModelBuilder b_;
  std::mt19937 random_;
  std::vector<OperandId> images_;
};

std::vector<float> Draw(const Dimensions& shape, std::mt19937& random) {
  std::vector<float> values(ElementCount(shape));
  for (float& value : values) value = std::uniform_real_distribution(-0.5F, 0.5F)(random);
  return values;
}

}  // namespace

Array RandomFloats(const Dimensions& shape, uint32_t seed) {
  std::mt19937 random(seed);
  return Array::Of(Float32Tensor(shape), Draw(shape, random));
}

OperandId RandomWeights(ModelBuilder& builder, const Dimensions& shape, std::mt19937& random) {
  return builder.Constant(Float32Tensor(shape), Draw(shape, random));
}

OperandId SizeOf(ModelBuilder& builder, OperandId x, int32_t axis) {
  return builder.Apply(kGather, {builder.Apply(built_in::kShape, {x}), 0, builder.Ints({axis})},
                       Int32Tensor({1}));
}

ValidatedModel Encoder(int layers, int32_t width, int32_t heads) {
  return EncoderBuilder(width, heads).Build(layers);
}

ValidatedModel SmallOperations(int operations) {
  ModelBuilder b;
  std::mt19937 random(1);
  OperandId x = b.Input(Float32Tensor({0, 16}));
  for (; operations > 0; operations -= 3) {
    const OperandId y = b.Apply(kFullyConnected, {x, RandomWeights(b, {16, 16}, random),
                                                  RandomWeights(b, {16}, random), kNone});
    x = b.Apply(kTanh, {b.Apply(kMul, {x, y, kNone})});
  }
  b.Output(x);
  return b.Build().value();
}

ValidatedModel UnequalLayers(int operations) {
  ModelBuilder b;
  std::mt19937 random(1);
  OperandId x = b.Input(Float32Tensor({1, 0, 0, 4}));
  for (int32_t depth = 4; operations > 0; operations -= 3, ++depth) {
    x = b.Apply(kConv2d, {x, RandomWeights(b, {depth + 1, 1, 1, depth}, random),
                          RandomWeights(b, {depth + 1}, random), kSame, 1, 1, kNone});
    x = b.Apply(kMaxPool2d, {b.Apply(kMul, {x, RandomWeights(b, {depth + 1}, random), kNone}),
                             kSame, 1, 1, 2, 2, kNone});
  }
  b.Output(x);
  return b.Build().value();
}

ValidatedModel RandomImageModel(uint32_t seed) { return ImageModelBuilder(seed).Build(); }

ValidatedRequest RequestFor(const PreparedModel& model, const std::vector<Array>& inputs,
                            int64_t room) {
  Request request;
  const auto add_pool = [&](int64_t size) {
    request.pools.emplace_back(Memory::CreatePrivate(size + 1).value());
    return DataLocation{.pool_index = static_cast<int32_t>(request.pools.size() - 1),
                        .length = size};
  };
  for (const Array& input : inputs) {
    const Dimensions& shape = input.info.dimensions;
    request.inputs.push_back(
        {false, add_pool(std::ssize(input.bytes)), shape, NeedsToBeExact(shape)});
    std::ranges::copy(input.bytes, request.pools.back().memory->data());
  }
  for (const InterfaceOperand& output : model.interface().outputs) {
    request.outputs.push_back({false, add_pool(IsFullyKnown(output) ? output.byte_size() : room)});
  }
  return ValidateRequest(std::move(request), model.interface()).value();
}

absl::StatusOr<std::vector<Array>> RunAt(const PreparedModel& model,
                                         const std::vector<Array>& inputs,
                                         const ExecuteOptions& options) {
  const ValidatedRequest request = RequestFor(model, inputs, /*room=*/16 << 20);
  NNHAL_ASSIGN_OR_RETURN(const ExecutionResult result, model.Execute(request, options));
  if (!result.outputs_sufficient())
    return absl::OutOfRangeError("an output is too large for the test");
  std::vector<Array> outputs;
  for (size_t i = 0; i < result.output_shapes.size(); ++i) {
    const OperandInfo info =
        model.interface().outputs[i].WithExactShape(result.output_shapes[i].dimensions);
    const std::byte* bytes = request->pools[inputs.size() + i].memory->data();
    outputs.push_back({info, {bytes, bytes + info.byte_size()}});
  }
  return outputs;
}

}  // namespace nnhal::open_models
