// How a source tensor is held in a model.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "client/import/tflite/source_graph.h"
#include "hal/model/operand_info.h"

namespace nnhal::tflite {

// The tensor's type, quantization and resolved shape. Without a scale the type is a plain one.
// Integers of fewer than 8 bits are described as they are once widened to 8. In all shapes that
// come from this file, a complex tensor has one more axis: see operators/complex_parts.h.
absl::StatusOr<OperandInfo> DescribeTensor(const Tensor& tensor);

// The same without the shape. Files often hold stale shapes for computed tensors.
absl::StatusOr<OperandInfo> DescribeEncoding(const Tensor& tensor);

// Whether it is quantized in a way that no type of a model can hold, and is not compressed weights.
// It is then described as plain integers: see scaled_integers.h.
bool HasScalesApart(const Tensor& tensor);

// The type of a complex number's parts. Any other type stays as it is.
TensorType PartType(TensorType type);
inline bool IsComplex(const Tensor& tensor) { return PartType(tensor.type) != tensor.type; }

// The shape of the operand that holds the tensor, if that has `shape`.
Dimensions HeldShape(const Tensor& tensor, std::span<const int32_t> shape);

// How the tensor's elements are stored, if nnhal has that type.
std::optional<ElementType> StoredElement(const Tensor& tensor);

// Whether they have fewer than 8 bits.
bool HasPackedElements(const Tensor& tensor);

// Whether the source holds its values. A sparse tensor of zeros takes no bytes for that.
bool HasData(const Tensor& tensor);

// A tensor with no elements needs no data to be a constant.
bool IsConstant(const Tensor& tensor);

// The tensor's signature as a declared shape. Empty if no dimension may vary.
Dimensions SignatureOf(const Tensor& tensor);

// The tensor's shape, in which the sizes that may vary are open.
DeclaredShape OpenShapeOf(const Tensor& tensor);

// The stored value that fills a variable tensor before the first run.
double InitialValue(const OperandInfo& info);

// Its name, cut short: one tensor may be listed as an output any number of times.
std::string ShortName(const Tensor& tensor);

}  // namespace nnhal::tflite
