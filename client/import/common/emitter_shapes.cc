// Sizes, and the operations that move elements. Each declares what it knows of its result's shape.
#include <algorithm>
#include <utility>

#include "client/import/common/emitter.h"
#include "hal/operations/built_in_types.h"

namespace nnhal::tflite {
namespace {

using enum OperationType;

constexpr int kCoreRank = 4;  // The most that many of NNAPI's operations take.

bool AllKnown(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::known); }

}  // namespace

Dimensions Declared(const Sizes& sizes) {
  Dimensions shape;
  for (const Size& size : sizes) shape.push_back(std::max<int64_t>(size.value.value_or(0), 0));
  return shape;
}

int Emitter::Rank(OperandId x) {
  const int rank = Info(x).rank();
  if (rank == 0) Fail(Unsupported("the rank of a tensor is known only at run time"));
  return rank;
}

Sizes Emitter::Shape(OperandId x) {
  const Dimensions shape = Info(x).dimensions;
  Sizes sizes(shape.begin(), shape.end());
  const int rank = Rank(x);
  if (IsEmpty(x) || std::ranges::count(shape, 0) == 0) return sizes;
  const OperandId actual = Apply(built_in::kShape, {x}, Int32Tensor({rank}));
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] != 0) continue;
    sizes[axis] = Apply(kSlice, {actual, Vector({axis}), Vector({1})}, Int32Tensor({1}));
  }
  return sizes;
}

Size Emitter::SizeIn(OperandId holder) const {
  const std::optional<std::vector<double>> values = Values(holder);
  return values && values->size() == 1 ? Size(static_cast<int64_t>(values->front())) : Size(holder);
}

Sizes Emitter::Elements(OperandId x) {
  if (const std::optional<Sizes>& noted = NoteOn(x).elements) return *noted;
  if (IsEmpty(x)) return {};
  const OperandInfo info = Info(x);
  if (info.type != spec::kI32) {
    Fail(InvalidArgument("sizes and indices must be int32 or int64, got ", info.type));
  } else if (!IsFullyKnown(info, info.dimensions)) {
    Fail(Unsupported("the length of a list of sizes is known only at run time"));
  } else if (info.byte_size() > kMaxParameterBytes) {
    Fail(InvalidArgument("a list of sizes is above the limit of ", kMaxParameterBytes, " bytes"));
  }
  Sizes sizes;
  if (!status().ok()) return sizes;
  if (const std::optional<std::vector<double>> values = Values(x)) {
    for (const double value : *values) sizes.emplace_back(static_cast<int64_t>(value));
    return sizes;
  }
  const OperandId list = Reshape(x, {-1});
  if (info.element_count() == 1) return {list};
  for (int64_t i = 0; i < info.element_count(); ++i) {
    sizes.emplace_back(Apply(kSlice, {list, Vector({i}), Vector({1})}, Int32Tensor({1})));
  }
  return sizes;
}

OperandId Emitter::Vector(const Sizes& sizes) {
  if (sizes.empty()) return Empty(Int32Tensor({0}));
  if (AllKnown(sizes)) {
    std::vector<double> values;
    values.reserve(sizes.size());
    for (const Size& size : sizes) values.push_back(static_cast<double>(size.value.value_or(0)));
    return Constant(Int32Tensor({std::ssize(sizes)}), values);
  }
  if (sizes.size() == 1) return sizes[0].operand;
  // PACK is NNAPI's only way to join int32 values.
  Inputs inputs = {/*axis=*/0};
  for (const Size& size : sizes) inputs.emplace_back(Holder(size));
  const OperandId vector = Reshape(Apply(kPack, inputs), {-1});
  if (status().ok()) EditNote(vector).elements = sizes;
  return vector;
}

Size Emitter::Combine(OperationType type, const Size& a, const Size& b) {
  if (type == kMul && a.Is(1)) return b;
  const bool has_identity = type != kMaximum && type != kMinimum;
  if (has_identity && b.Is(type == kMul || type == kDiv ? 1 : 0)) return a;
  return SizeIn(Binary(type, Holder(a), Holder(b)));
}

Size Emitter::Product(const Sizes& sizes, size_t first, size_t end) {
  Size product = 1;
  for (size_t i = first; i < std::min(end, sizes.size()); ++i) {
    product = Combine(kMul, product, sizes[i]);
  }
  return product;
}

OperandId Emitter::Reshape(OperandId x, Sizes shape) {
  if (shape.empty()) shape = {1};
  // NNAPI works out one size by itself, which spares reading it back from the device.
  const auto is_open = [](const Size& size) { return size.value.value_or(0) < 1; };
  if (const auto open = std::ranges::find_if(shape, is_open);
      std::ranges::count_if(shape, is_open) == 1 && !open->known()) {
    *open = -1;
  }
  // A rank that NNAPI cannot take is often only passed through.
  const OperandId source = Info(x).rank() > kCoreRank ? NoteOn(x).reshaped_from.value_or(x) : x;
  const ModelBuilder::Checkpoint checkpoint = builder().Mark();
  const OperandId result =
      Apply(kReshape, {source, Vector(shape)}, Info(source).WithShape(Declared(shape)));
  if (!status().ok()) return {};
  const OperandInfo info = Info(result);
  if (IsFullyKnown(info, info.dimensions) && (info == Info(source) || IsConstant(source))) {
    RollBack(checkpoint);
    return info == Info(source) ? source : builder().SharedConstant(info, builder(), source);
  }
  EditNote(result).reshaped_from = source;
  return result;
}

OperandId Emitter::Transpose(OperandId x, const Dimensions& order) {
  if (std::ranges::is_sorted(order)) return x;
  const OperandInfo info = Info(x);
  Dimensions shape;
  for (const int64_t axis : order) shape.push_back(axis < info.rank() ? info.dimensions[axis] : 0);
  return Apply(kTranspose, {x, Vector({order.begin(), order.end()})}, info.WithShape(shape));
}

OperandId Emitter::Slice(OperandId x, int axis, const Size& begin, const Size& size) {
  OperandInfo info = Info(x);
  if (axis >= Rank(x)) return {};
  if (begin.Is(0) && info.dimensions[axis] > 0 && size.Is(info.dimensions[axis])) return x;
  Sizes begins(info.rank(), 0);
  Sizes sizes(info.rank(), -1);
  begins[axis] = begin;
  sizes[axis] = size;
  info.dimensions[axis] = Declared({size})[0];
  return Apply(kSlice, {x, Vector(begins), Vector(sizes)}, info);
}

OperandId Emitter::Concatenate(std::vector<OperandId> parts, int axis,
                               const OperandInfo& encoding) {
  const OperandId first = parts[0];
  std::erase_if(parts, [&](OperandId part) { return IsEmpty(part); });
  if (parts.size() < 2) return Convert(parts.empty() ? first : parts[0], encoding);
  Inputs inputs;
  Dimensions shape;
  std::optional<int64_t> total = 0;
  for (const OperandId part : parts) {
    inputs.emplace_back(part);
    Dimensions own = Info(part).dimensions;
    const int64_t size = axis < std::ssize(own) ? std::exchange(own[axis], 0) : 0;
    total = total && size > 0 ? std::optional(*total + size) : std::nullopt;
    shape = MergeShapes(shape, own).value_or(shape);
  }
  if (axis < std::ssize(shape)) shape[axis] = total.value_or(0);
  inputs.emplace_back(axis);
  return Apply(kConcatenation, inputs, encoding.WithShape(shape));
}

OperandId Emitter::Gather(OperandId x, int axis, OperandId indices) {
  OperandInfo info = Info(x);
  const Dimensions picked = Info(indices).dimensions;
  Dimensions& shape = info.dimensions;
  if (picked.empty() || axis >= info.rank()) {
    shape.clear();
  } else {
    shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  }
  return Apply(kGather, {x, axis, indices}, info);
}

OperandId Emitter::Iota(const Size& count) {
  return Apply(built_in::kRange, {Holder(0), Holder(count), Holder(1)},
               Int32Tensor(Declared({count})));
}

OperandId Emitter::BroadcastTo(OperandId x, const Sizes& shape) {
  if (shape.empty()) return Reshape(x, {1});
  Sizes own = Shape(x);
  if (own.size() < shape.size()) {
    own.insert(own.begin(), shape.size() - own.size(), 1);
    x = Reshape(x, own);
  }
  Sizes multiples(shape.size(), 1);
  bool fits = own.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const Size& size = own[axis];
    if (size.Is(1) || !size.known()) {
      multiples[axis] = Combine(kDiv, shape[axis], size);
    } else {
      fits = !shape[axis].known() || shape[axis].value == size.value;
    }
  }
  if (!fits) {
    return Fail(InvalidArgument("shape ", ShapeText(Declared(own)), " does not broadcast to ",
                                ShapeText(Declared(shape))));
  }
  if (std::ranges::all_of(multiples, [](const Size& size) { return size.Is(1); })) return x;
  return Apply(kTile, {x, Vector(multiples)}, Info(x).WithShape(Declared(shape)));
}

Sizes Emitter::Broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (b[axis].Is(1)) continue;
    if (a[axis].Is(1) || b[axis].known()) {
      a[axis] = b[axis];
    } else if (!a[axis].known()) {
      const OperandId is_one = Binary(kEqual, a[axis].operand, Holder(1));
      a[axis] = Apply(kSelect, {is_one, b[axis].operand, a[axis].operand}, Int32Tensor({1}));
    }
  }
  return a;
}

}  // namespace nnhal::tflite
