// Comparisons, booleans, bits and casts.
#include "client/import/onnx/operators/math/family.h"
#include "client/import/onnx/operators/math/real.h"

namespace nnhal::onnx {
namespace {

using enum OperationType;

Result IsNan(NodeLowering& node) { return node.Binary(kNotEqual, node.Input(0), node.Input(0)); }

Result IsInf(NodeLowering& node) {
  const Real x = RealInput(node, 0).AsFloats();
  const bool positive = node.Flag("detect_positive", true);
  const bool negative = node.Flag("detect_negative", true);
  if (!positive && !negative) return (x > kInfinity).id();
  return (positive && negative ? Abs(x) == kInfinity : x == (positive ? kInfinity : -kInfinity))
      .id();
}

Result Choose(NodeLowering& node) {
  return node.Select(node.Input(0), node.Input(1), node.Input(2));
}

Result BitwiseNot(NodeLowering& node) { return (~RealInput(node, 0)).id(); }

Result BitShift(NodeLowering& node) {
  if (!node.Has("direction")) return InvalidArgument("attribute \"direction\" is required");
  const bool is_left = node.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return node.Binary(is_left ? built_in::kShiftLeft : built_in::kShiftRight, node.Input(0),
                     node.Input(1));
}

OperandId CastTo(NodeLowering& node, const OperandInfo& encoding) {
  if (IsPacked(ElementTypeOf(encoding.type))) {
    return node.Fail(Unsupported("only a constant can be ", encoding.type));
  }
  return node.Convert(node.Input(0), encoding);
}

Result Cast(NodeLowering& node) { return CastTo(node, node.Type("to")); }
Result CastLike(NodeLowering& node) { return CastTo(node, node.Encoding(node.Input(1))); }

// A boolean is a byte, and any byte but 0 is true.
Result BitCast(NodeLowering& node) {
  const Real x = RealInput(node, 0);
  const OperandType type = node.Type("to").type;
  if (BitWidth(ElementTypeOf(x.type())) != BitWidth(ElementTypeOf(type))) {
    return InvalidArgument(x.type(), " and ", type, " have different widths");
  }
  if (x.type() == spec::kB8 || type == spec::kB8) return x.As(type).id();
  return node.Apply(built_in::kBitcast, {x.id()},
                    OperandInfo{type}.WithDeclaredShape(node.Info(x.id()).shape()));
}

// `round_mode` and `saturate` matter only to floats of 8 bits, which are declined as types.
constexpr OperatorRule kRules[] = {
    {"And", BinaryRule<kLogicalAnd>, 2},
    {"BitCast", BitCast, 1, 0, "to"},
    {"BitShift", BitShift, 2, 0, "direction"},
    {"BitwiseAnd", BinaryRule<built_in::kBitwiseAnd>, 2},
    {"BitwiseNot", BitwiseNot},
    {"BitwiseOr", BinaryRule<built_in::kBitwiseOr>, 2},
    {"BitwiseXor", BinaryRule<built_in::kBitwiseXor>, 2},
    {"Cast", Cast, 1, 0, "round_mode saturate to"},
    {"CastLike", CastLike, 2, 0, "round_mode saturate"},
    {"Equal", BinaryRule<kEqual>, 2},
    {"Greater", BinaryRule<kGreater>, 2},
    {"GreaterOrEqual", BinaryRule<kGreaterEqual>, 2},
    {"IsInf", IsInf, 1, 0, "detect_negative detect_positive"},
    {"IsNaN", IsNan},
    {"Less", BinaryRule<kLess>, 2},
    {"LessOrEqual", BinaryRule<kLessEqual>, 2},
    {"Not", UnaryRule<kLogicalNot>},
    {"Or", BinaryRule<kLogicalOr>, 2},
    {"Where", Choose, 3},
    {"Xor", BinaryRule<kNotEqual>, 2},
};

}  // namespace

std::span<const OperatorRule> LogicRules() { return kRules; }

}  // namespace nnhal::onnx
