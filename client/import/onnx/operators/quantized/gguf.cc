// DequantizePacked, whose constant holds GGUF's blocks. Each format is read as small integers with
// a scale for each group of them, and perhaps an offset. Without one, the weights stay compressed.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "client/import/onnx/operators/quantized/family.h"
#include "client/import/onnx/operators/quantized/scaling.h"
#include "hal/base/checkpoint.h"
#include "hal/model/elements.h"

namespace nnhal::onnx {
namespace {

// The fields of a block. `at` is in bytes.
struct Block {
  int Byte(int at) const { return LoadAs<uint8_t>(bytes, at); }
  int Signed(int at) const { return LoadAs<int8_t>(bytes, at); }
  float Half(int at) const {
    return static_cast<float>(HalfToDouble(LoadAs<uint16_t>(bytes + at, 0)));
  }

  // Field `i` of a list in runs of `run` bytes. A run gives the lowest `bits` of each of its bytes,
  // then the next bits of each, and so on.
  int Field(int at, int bits, int run, int i) const {
    const int per_run = run * 8 / bits;
    return Byte(at + i / per_run * run + i % run) >> (i % per_run / run * bits) & ((1 << bits) - 1);
  }

  const std::byte* bytes;
};

// An element is scale * integer + offset. All of a group have the same scale and offset.
struct Element {
  float scale;
  int integer;
  float offset = 0;
};

// The six bits of a group's scale (0) or minimum (1) in Q4_K and Q5_K.
int SixBits(Block b, int group, int which) {
  const int early = b.Byte(4 + 4 * which + group % 4);
  return group < 4 ? early & 63 : (b.Byte(8 + group) >> (4 * which) & 15) | (early >> 6) << 4;
}

Element WithSixBits(Block b, int i, int integer) {
  return {b.Half(0) * SixBits(b, i / 32, 0), integer, -(b.Half(2) * SixBits(b, i / 32, 1))};
}

int FiveBits(Block b, int at, int i) {
  return b.Field(at + 4, 4, 16, i) | b.Field(at, 1, 1, i) << 4;
}

int Nonlinear(int code) {
  constexpr std::array kLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
  return kLevels[code];
}

// Twice the float with a sign, two bits of exponent and one of mantissa.
int DoubledFloat4(int code) {
  const int exponent = code >> 1 & 3;
  const int magnitude = exponent == 0 ? code & 1 : (2 + (code & 1)) << (exponent - 1);
  return code < 8 ? magnitude : -magnitude;
}

// Half the float with four bits of exponent and three of mantissa. Its NaN counts as 0.
float HalvedFloat8(int code) {
  const int exponent = code >> 3 & 15;
  if (code == 127) return 0;
  return std::ldexp(static_cast<float>((code & 7) + (exponent > 0 ? 8 : 0)),
                    std::max(exponent, 1) - 11);
}

// A byte is a fraction whose digits in base 3 are the elements.
int Ternary(Block b, int i) {
  const auto [at, run, first] = i < 160   ? std::array{0, 32, 0}
                                : i < 240 ? std::array{32, 16, 160}
                                          : std::array{48, 4, 240};
  int fraction = b.Byte(at + (i - first) % run);
  for (int digit = (i - first) / run; digit > 0; --digit) fraction = fraction * 3 % 256;
  return fraction * 3 / 256 - 1;
}

struct Format {
  std::string_view name;
  int elements;  // Of a block.
  int bytes;
  int group;
  OperandType type;  // Of the integers.
  Element (*read)(Block, int i);
};

constexpr OperandType kInt2 = spec::kTensorInt2;
constexpr OperandType kInt4 = spec::kTensorInt4;
constexpr OperandType kInt8 = spec::kTensorInt8;
constexpr OperandType kUint2 = spec::kTensorUint2;
constexpr OperandType kUint4 = spec::kTensorUint4;

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18, 128, kInt2,
     [](Block b, int i) { return Element{b.Half(0), 2 * b.Field(2, 1, 1, i) - 1}; }},
    {"gguf:q2_0", 64, 18, 64, kInt4,
     [](Block b, int i) { return Element{b.Half(0), b.Field(2, 2, 1, i) - 1}; }},
    {"gguf:q4_0", 32, 18, 32, kInt4,
     [](Block b, int i) { return Element{b.Half(0), b.Field(2, 4, 16, i) - 8}; }},
    {"gguf:q4_1", 32, 20, 32, kUint4,
     [](Block b, int i) { return Element{b.Half(0), b.Field(4, 4, 16, i), b.Half(2)}; }},
    {"gguf:q5_0", 32, 22, 32, kInt8,
     [](Block b, int i) { return Element{b.Half(0), FiveBits(b, 2, i) - 16}; }},
    {"gguf:q5_1", 32, 24, 32, kInt8,
     [](Block b, int i) { return Element{b.Half(0), FiveBits(b, 4, i), b.Half(2)}; }},
    {"gguf:q8_0", 32, 34, 32, kInt8,
     [](Block b, int i) { return Element{b.Half(0), b.Signed(2 + i)}; }},
    {"gguf:q8_1", 32, 36, 32, kInt8,
     [](Block b, int i) { return Element{b.Half(0), b.Signed(4 + i)}; }},
    {"gguf:q2_k", 256, 84, 16, kUint2,
     [](Block b, int i) {
       const int both = b.Byte(i / 16);
       return Element{b.Half(80) * (both & 15), b.Field(16, 2, 32, i), -(b.Half(82) * (both >> 4))};
     }},
    {"gguf:q3_k", 256, 110, 16, kInt4,
     [](Block b, int i) {
       const int factor = (b.Field(96, 4, 8, i / 16) | b.Field(104, 2, 4, i / 16) << 4) - 32;
       return Element{b.Half(108) * factor,
                      (b.Field(32, 2, 32, i) | b.Field(0, 1, 32, i) << 2) - 4};
     }},
    {"gguf:q4_k", 256, 144, 32, kUint4,
     [](Block b, int i) { return WithSixBits(b, i, b.Field(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176, 32, kInt8,
     [](Block b, int i) {
       return WithSixBits(b, i, b.Field(48, 4, 32, i) | b.Field(16, 1, 32, i) << 4);
     }},
    {"gguf:q6_k", 256, 210, 16, kInt8,
     [](Block b, int i) {
       return Element{b.Half(208) * b.Signed(192 + i / 16),
                      (b.Field(0, 4, 64, i) | b.Field(128, 2, 32, i) << 4) - 32};
     }},
    {"gguf:q8_k", 256, 292, 256, kInt8,
     [](Block b, int i) { return Element{LoadAs<float>(b.bytes, 0), b.Signed(4 + i)}; }},
    {"gguf:iq4_nl", 32, 18, 32, kInt8,
     [](Block b, int i) { return Element{b.Half(0), Nonlinear(b.Field(2, 4, 16, i))}; }},
    {"gguf:iq4_xs", 256, 136, 32, kInt8,
     [](Block b, int i) {
       const int factor = (b.Field(4, 4, 1, i / 32) | b.Field(2, 2, 1, i / 32) << 4) - 32;
       return Element{b.Half(0) * factor, Nonlinear(b.Field(8, 4, 16, i))};
     }},
    {"gguf:tq1_0", 256, 54, 256, kInt2,
     [](Block b, int i) { return Element{b.Half(52), Ternary(b, i)}; }},
    {"gguf:tq2_0", 256, 66, 256, kInt4,
     [](Block b, int i) { return Element{b.Half(64), b.Field(0, 2, 32, i) - 1}; }},
    {"gguf:mxfp4", 32, 17, 32, kInt8,
     [](Block b, int i) {
       return Element{std::ldexp(1.0F, b.Byte(0) - 128), DoubledFloat4(b.Field(1, 4, 16, i))};
     }},
    {"gguf:nvfp4", 64, 36, 16, kInt8,
     [](Block b, int i) {
       return Element{HalvedFloat8(b.Byte(i / 16)), DoubledFloat4(b.Field(4, 4, 8, i))};
     }},
};

// `info` describes the integers, which `bytes` has all of.
OperandId Decode(Emitter& to, const Format& format, const OperandInfo& info,
                 std::span<const std::byte> bytes, OperandType type) {
  const int64_t count = info.element_count();
  const int64_t groups = count / format.group;
  if (!to.Charge(info.byte_size() + groups * sizeof(float))) return {};
  std::vector<std::byte> integers(info.byte_size());
  std::vector<float> scales(groups);
  std::vector<float> offsets(groups);
  for (int64_t i = 0; i < count; ++i) {
    Checkpoint(20);
    const Block block = {&bytes[i / format.elements * format.bytes]};
    const Element element = format.read(block, static_cast<int>(i % format.elements));
    StoreInteger(ElementTypeOf(info.type), integers.data(), i, element.integer);
    scales[i / format.group] = element.scale;
    offsets[i / format.group] = element.offset;
  }
  ModelBuilder& builder = to.builder();
  Dimensions shape = info.dimensions;
  shape.back() /= format.group;
  const OperandId stored = builder.Constant(info, std::move(integers));
  const Scaling scaling = {.scale = builder.Constant(Float32Tensor(shape), std::move(scales)),
                           .axis = -1,
                           .block_size = format.group};
  if (std::ranges::count(offsets, 0) == groups) return Dequantize(to, stored, scaling, type);
  if (!to.Charge(groups * sizeof(float))) return {};
  const OperandId rows = to.Reshape(Dequantize(to, stored, scaling), {groups, format.group});
  const OperandId sums = to.Binary(
      OperationType::kAdd, rows, builder.Constant(Float32Tensor({groups, 1}), std::move(offsets)));
  return to.Convert(to.Reshape(sums, {info.dimensions.begin(), info.dimensions.end()}), {type});
}

Result DequantizePacked(NodeLowering& node) {
  const std::string_view name = node.String("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats))
    return Unsupported("format ", Quoted(name), " is not supported");
  const OperandId x = node.Input(0);
  if (!node.IsConstant(x)) return Unsupported("its input must be a constant");
  const OperandInfo info = {format->type, node.Ints("shape")};
  NNHAL_RETURN_IF_ERROR(CheckedByteSize(info.type, info.dimensions).status());
  const std::span<const std::byte> bytes = node.builder().ConstantBytes(x);
  if (info.rank() == 0 || info.dimensions.back() % format->elements != 0 ||
      node.Info(x).type != spec::kTensorUint8 ||
      std::ssize(bytes) != info.element_count() / format->elements * format->bytes) {
    return InvalidArgument(node.Info(x), " is no ", name, " of shape ", ShapeText(info.dimensions));
  }
  const OperandType type = node.Type("output_dtype", Float32Tensor({})).type;
  if (!IsFloat(ElementTypeOf(type)))
    return InvalidArgument("output_dtype must be a type of floats");
  if (bytes.empty()) return node.Constant({type, info.dimensions}, {});
  return Decode(node, *format, info, bytes, type);
}

constexpr OperatorRule kRules[] = {
    {"DequantizePacked", DequantizePacked, 1, 0, "format output_dtype shape"},
};

}  // namespace

std::span<const OperatorRule> GgufRules() { return kRules; }

}  // namespace nnhal::onnx
