// Arithmetic on sizes that reads as its formula: (Length(to, size) - 1) * stride + 1.
#pragma once

#include "client/import/common/emitter.h"

namespace nnhal::importer {

// A Size, with the Emitter that computes on it. A quotient rounds down.
class Length {
 public:
  Length(Emitter& to, const Size& size) : to_(&to), size_(size) {}
  operator Size() const { return size_; }

  Length operator+(const Size& other) const { return With(OperationType::kAdd, other); }
  Length operator-(const Size& other) const { return With(OperationType::kSub, other); }
  Length operator*(const Size& other) const { return With(OperationType::kMul, other); }
  Length operator/(const Size& other) const { return With(OperationType::kDiv, other); }
  Length AtLeast(const Size& other) const { return With(OperationType::kMaximum, other); }
  Length AtMost(const Size& other) const { return With(OperationType::kMinimum, other); }

 private:
  Length With(OperationType type, const Size& other) const {
    return {*to_, to_->Combine(type, size_, other)};
  }

  Emitter* to_;
  Size size_;
};

}  // namespace nnhal::importer
