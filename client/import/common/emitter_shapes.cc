// Sizes, and the operations that move elements. Each declares what it knows of its result's shape.
#include <algorithm>
#include <utility>

#include "client/import/common/emitter.h"
#include "client/import/common/folding.h"
#include "client/import/common/known_elements.h"
#include "hal/base/byte_size.h"
#include "hal/operations/built_in_types.h"
#include "hal/operations/spec.h"

namespace nnhal::importer {
namespace {

using enum OperationType;
using Note = PartialModel::Note;

bool AllKnown(const Sizes& sizes) { return std::ranges::all_of(sizes, &Size::known); }

// Whether a run may find a size of 0 beside a -1, which NNAPI's RESHAPE refuses.
bool MayInferBesideZero(const Sizes& shape) {
  return std::ranges::any_of(shape, [](const Size& size) { return size.Is(-1); }) &&
         std::ranges::any_of(shape, [](const Size& size) { return size.value.value_or(0) == 0; });
}

}  // namespace

DeclaredShape Declared(const Sizes& sizes) {
  Dimensions shape;
  bool is_resolved = true;
  for (const Size& size : sizes) {
    shape.push_back(std::max<int64_t>(size.value.value_or(0), 0));
    is_resolved &= size.Is(shape.back());
  }
  return is_resolved ? DeclaredShape::Exactly(shape) : DeclaredShape{shape};
}

int Emitter::Rank(OperandId x) {
  const DeclaredShape shape = Info(x).shape();
  if (!shape.has_rank())
    Fail(Unsupported("it needs a rank that only a run knows, so give the inputs their shapes"));
  return static_cast<int>(shape.dimensions.size());
}

Sizes Emitter::Shape(OperandId x) {
  const OperandInfo info = Info(x);
  Sizes sizes(info.dimensions.begin(), info.dimensions.end());
  const int rank = Rank(x);
  if (IsFullyKnown(info)) return sizes;
  const Note& earlier = NoteOn(NoteOn(x).shape.value_or(OperandId()));
  if (earlier.shape_of && earlier.shape_of->index == x.index) {
    for (int axis = 0; axis < rank; ++axis) {  // Declare may have added to what is known.
      if (info.dimensions[axis] == 0) sizes[axis] = (*earlier.elements)[axis];
    }
    return sizes;
  }
  const OperandId actual = Apply(built_in::kShape, {x}, Int32Tensor({rank}));
  for (int axis = 0; axis < rank; ++axis) {
    if (info.dimensions[axis] != 0) continue;
    sizes[axis] = Apply(kSlice, {actual, Vector({axis}), Vector({1})}, Int32Tensor({1}));
    EditNote(sizes[axis].operand).bounds = {0, kMaxDimension};
  }
  if (status().ok()) {
    EditNote(actual) = {.elements = sizes, .shape_of = x};
    EditNote(x).shape = actual;
  }
  return sizes;
}

Bounds Emitter::BoundsOf(const Size& size) const {
  const std::optional<Sizes>& noted = NoteOn(size.operand).elements;
  const Size& same = noted && noted->size() == 1 ? noted->front() : size;
  if (same.value) return {*same.value, *same.value};
  return NoteOn(same.operand).bounds.value_or(BoundsOfType(Info(same.operand).type));
}

Size Emitter::SizeIn(OperandId holder) const {
  const std::optional<std::vector<int64_t>> values = Integers(holder);
  return values && values->size() == 1 ? Size(values->front()) : Size(holder);
}

// `type` is as wide as IndexType says.
OperandId Emitter::Holder(const Size& size, OperandType type) {
  return size.value ? IntegerConstant({type}, {*size.value}) : Convert(size.operand, {type});
}

OperandType Emitter::IndexType(const Sizes& sizes) const {
  const auto is_wide = [&](const Size& size) {
    return size.value ? !std::in_range<int32_t>(*size.value)
                      : Info(size.operand).type == spec::kI64;
  };
  return std::ranges::any_of(sizes, is_wide) ? spec::kI64 : spec::kI32;
}

Sizes Emitter::Elements(OperandId x) {
  if (const std::optional<Sizes>& noted = NoteOn(x).elements) return *noted;
  if (IsEmpty(x)) return {};
  const OperandInfo info = Info(x);
  if (!IsIndex(info.type)) {
    Fail(InvalidArgument("sizes and indices must be int32 or int64, got ", info.type));
  } else if (!IsFullyKnown(info)) {
    Fail(Unsupported("the length of a list of sizes is known only at run time"));
  } else if (info.byte_size() > kMaxParameterBytes) {
    Fail(InvalidArgument("a list of sizes is above the limit of ", SizeText(kMaxParameterBytes)));
  }
  if (!status().ok()) return {};
  if (const auto values = Integers(x)) return {values->begin(), values->end()};
  if (info.element_count() == 1 && info.rank() <= 1) return {x};
  const OperandId list = Reshape(x, {-1});
  Sizes sizes;
  for (int64_t i = 0; i < info.element_count(); ++i) sizes.emplace_back(Slice(list, 0, i, 1));
  return sizes;
}

OperandId Emitter::Vector(const Sizes& sizes, OperandType least) {
  const OperandType type = least == spec::kI64 ? least : IndexType(sizes);
  const OperandInfo info = {type, {std::ssize(sizes)}};
  if (AllKnown(sizes)) {
    std::vector<int64_t> values;
    values.reserve(sizes.size());
    for (const Size& size : sizes) values.push_back(size.value.value_or(0));
    return IntegerConstant(info, values);
  }
  const bool are_scalars = std::ranges::all_of(
      sizes, [&](const Size& size) { return size.known() || HasRankZero(size.operand); });
  const bool packs = are_scalars && sizes.size() > 1;
  Inputs parts;
  for (const Size& size : sizes) {
    parts.emplace_back(packs ? Holder(size, type) : Reshape(Holder(size, type), {1}));
  }
  OperandId vector = OperandsIn(parts)[0];
  if (sizes.size() > 1) {
    parts.insert(packs ? parts.begin() : parts.end(), /*axis=*/0);
    vector = Apply(packs ? kPack : kConcatenation, parts, info);
  }
  if (status().ok() && vector.index != sizes[0].operand.index) EditNote(vector).elements = sizes;
  return vector;
}

OperandOrScalar Emitter::Parameter(const Size& size) {
  const Size narrow = IndexType({size}) == spec::kI32
                          ? size
                          : Combine(kMinimum, Combine(kMaximum, size, INT32_MIN), INT32_MAX);
  if (narrow.value) return static_cast<int32_t>(*narrow.value);
  const OperandId holder = Reshape(Holder(narrow, spec::kI32), {});
  return builder().Apply(built_in::General(kCast), {holder}, OperandInfo{spec::kInt32});
}

Size Emitter::Combine(OperationType type, const Size& a, const Size& b) {
  if (a.value && b.value) {
    if (const std::optional<int64_t> result = FoldIntegers(type, *a.value, *b.value))
      return *result;
    Fail(InvalidArgument(type, " of the sizes ", *a.value, " and ", *b.value, " is out of range"));
    return 0;
  }
  if (const std::optional<Size> simpler = Simplify(*this, type, a, b)) return *simpler;
  const OperandType width = IndexType({a, b});
  const OperandId first = Holder(a, width);
  return SizeIn(Binary(type, first, Holder(b, width)));
}

Size Emitter::Choose(OperationType comparison, const Size& a, const Size& b, const Size& if_true,
                     const Size& if_false) {
  if (if_true == if_false) return if_true;
  if (const std::optional<Size> holds = Simplify(*this, comparison, a, b)) {
    return holds->Is(1) ? if_true : if_false;
  }
  const OperandType width = IndexType({a, b, if_true, if_false});
  const OperandId first = Holder(a, width);
  const OperandId holds = Binary(comparison, first, Holder(b, width));
  const OperandId chosen = Holder(if_true, width);
  return SizeIn(Select(holds, chosen, Holder(if_false, width)));
}

Size Emitter::Product(const Sizes& sizes, size_t first, size_t end) {
  Size product = 1;
  for (size_t i = first; i < std::min(end, sizes.size()); ++i) {
    product = Combine(kMul, product, sizes[i]);
  }
  return product;
}

OperandId Emitter::Reshape(OperandId x, Sizes shape) {
  // NNAPI works out one size by itself, which spares reading it back from the device.
  const auto is_open = [](const Size& size) { return size.value.value_or(0) < 1; };
  if (const auto open = std::ranges::find_if(shape, is_open);
      std::ranges::count_if(shape, is_open) == 1 && !open->known()) {
    *open = -1;
  }
  // An index stays the same Size in any shape.
  std::optional<Sizes> elements = NoteOn(x).elements;
  const OperandInfo given = Info(x);
  if (!elements && IsIndex(given.type) && IsFullyKnown(given) && given.element_count() == 1 &&
      given.rank() <= 1) {
    elements = {x};
  }
  if (elements && elements->size() == 1 && Info(elements->front().operand).type == given.type) {
    x = elements->front().operand;
  }
  const OperandInfo source = Info(x);
  const ModelBuilder::Checkpoint checkpoint = builder().Mark();
  const OperandId result = Apply(MayInferBesideZero(shape) ? built_in::General(kReshape) : kReshape,
                                 {x, Vector(shape)}, Shaped(source, shape));
  if (!status().ok()) return {};
  const OperandInfo info = Info(result);
  if (IsFullyKnown(info) && (info == source || IsConstant(x))) {
    RollBack(checkpoint);
    return info == source ? x : builder().SharedConstant(info, builder(), x);
  }
  if (elements) EditNote(result).elements = elements;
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
  if (axis >= Rank(x)) return Fail(InvalidArgument("there is no axis ", axis, " in ", info));
  if (begin.Is(0) && info.dimensions[axis] > 0 && size.Is(info.dimensions[axis])) return x;
  Sizes begins(info.rank(), 0);
  Sizes sizes(info.rank(), -1);
  begins[axis] = begin;
  sizes[axis] = size;
  info.dimensions[axis] = Declared({size}).dimensions[0];
  return Apply(kSlice, {x, Vector(begins), Vector(sizes)}, info.WithShape(info.dimensions));
}

OperandId Emitter::Concatenate(std::vector<OperandId> parts, int axis,
                               const OperandInfo& encoding) {
  const OperandId first = parts[0];
  std::erase_if(parts, [&](OperandId part) {
    return IsEmpty(part) && axis < Info(part).rank() && Info(part).dimensions[axis] == 0;
  });
  if (parts.size() < 2) return Convert(parts.empty() ? first : parts[0], encoding);
  Inputs inputs;
  Dimensions shape;
  std::optional<int64_t> total = 0;
  for (const OperandId part : parts) {
    inputs.emplace_back(part);
    Dimensions own = Info(part).dimensions;
    const int64_t size = axis < std::ssize(own) ? std::exchange(own[axis], 0) : 0;
    total = total && size > 0 ? std::optional(*total + size) : std::nullopt;
    shape = MergeShapes({shape}, {own}).value_or(DeclaredShape{shape}).dimensions;
  }
  if (axis < std::ssize(shape)) shape[axis] = total.value_or(0);
  inputs.emplace_back(axis);
  return Apply(kConcatenation, inputs, encoding.WithShape(shape));
}

OperandId Emitter::Gather(OperandId x, int axis, OperandId indices) {
  const OperandInfo info = Info(x);
  const DeclaredShape picked = Info(indices).shape();
  DeclaredShape result;
  if (picked.has_rank() && axis < info.rank()) {
    Dimensions& shape = result.dimensions = info.dimensions;
    shape.insert(shape.erase(shape.begin() + axis), picked.dimensions.begin(),
                 picked.dimensions.end());
    result.is_exact = shape.empty();
  }
  return Apply(kGather, {x, axis, indices}, info.WithDeclaredShape(result));
}

// A count is a dimension, so all these numbers fit either type.
OperandId Emitter::Iota(const Size& count, OperandType type) {
  const OperandType width = IndexType({count});
  const Inputs inputs = {Vector({0}, width), Vector({count}), Vector({1}, width)};
  return Convert(Apply(built_in::kRange, inputs, Shaped({width}, {count})), {type});
}

OperandId Emitter::BroadcastTo(OperandId x, const Sizes& shape) {
  if (shape.empty()) return Reshape(x, {});
  if (HasRankZero(x) && !IsConstant(x)) {
    return Apply(kFill, {Vector(shape), x}, Shaped(Info(x), shape));
  }
  Sizes own = Shape(x);
  if (own.size() < shape.size()) {
    own.insert(own.begin(), shape.size() - own.size(), 1);
    x = Reshape(x, own);
  }
  Sizes multiples(shape.size(), 1);
  bool fits = own.size() == shape.size();
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const Size& size = own[axis];
    if (size == shape[axis]) continue;
    if (size.Is(1) || !size.known()) {
      multiples[axis] = Combine(kDiv, shape[axis], size);
    } else {
      fits = !shape[axis].known() || shape[axis].value == size.value;
    }
  }
  if (!fits) {
    return Fail(InvalidArgument("shape ", ShapeText(Declared(own).dimensions),
                                " does not broadcast to ", ShapeText(Declared(shape).dimensions)));
  }
  if (std::ranges::all_of(multiples, [](const Size& size) { return size.Is(1); })) return x;
  return Apply(kTile, {x, Vector(multiples)}, Shaped(Info(x), shape));
}

Sizes Emitter::Broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (b[axis].Is(1)) continue;
    if (a[axis].Is(1) || b[axis].known()) {
      a[axis] = b[axis];
    } else if (!a[axis].known()) {
      a[axis] = Choose(kEqual, a[axis], 1, b[axis], a[axis]);
    }
  }
  return a;
}

}  // namespace nnhal::importer
