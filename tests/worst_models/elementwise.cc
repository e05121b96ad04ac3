#include "tests/worst_models/catalogue.h"

namespace nnhal::worst {

using namespace built_in;  // NOLINT(google-build-using-namespace)
using namespace spec;      // NOLINT(google-build-using-namespace)
using enum OperationType;

void AddElementwise(Catalogue& c) {
  const auto row = [](Sketch& s) { s.Apply({s.In({s.all})}); };
  c.Add({kAbs, kNeg, kFloor, kExp, kLog, kSqrt, kRsqrt, kSin, kTanh, kRelu, kRelu1, kRelu6, kCos,
         kRound, kSign, kCeil, kErf, kSilu},
        "row", row);
  c.AddWithInt8({kLogistic, kHardSwish}, "row", row);
  c.Add({kGelu}, "row", [](Sketch& s) { s.Apply({s.In({s.all}), false}); });
  c.Add({kElu}, "row", [](Sketch& s) { s.Apply({s.In({s.all}), 1.0}); });
  c.Add({kLogicalNot}, "row", [](Sketch& s) { s.Apply({s.In({s.all}, kB8)}); });
  c.Add({kCast}, "row", [](Sketch& s) { s.Apply({s.In({s.all})}, {Int32Tensor({})}); });
  c.Add({kQuantize}, "row", [](Sketch& s) { s.Apply({s.In({s.all})}, {Int8Tensor({}, 1, 0)}); });
  c.Add({kDequantize}, "row", [](Sketch& s) { s.Apply({s.In({s.all}, kQS8)}); });

  const auto outer = [](OperandType element) {
    return [=](Sketch& s) { s.Apply({s.In({s.n, 1}, element), s.In({1, s.n}, element)}); };
  };
  c.Add({kPow, kMaximum, kMinimum, kPrelu, kEqual, kNotEqual, kLess, kLessEqual, kGreater,
         kGreaterEqual, kAtan2, kFloorMod},
        "outer", [](Sketch& s) { s.Apply({s.In({s.n, 1}), s.In({1, s.n})}); });
  c.Add({kLogicalAnd, kLogicalOr}, "outer", outer(kB8));
  c.Add({kTruncateDiv, kBitwiseAnd, kBitwiseOr, kBitwiseXor, kShiftLeft, kShiftRight}, "outer",
        outer(kI32));
  c.Add({kSub, kDiv}, "outer", [](Sketch& s) { s.Apply({s.In({s.n, 1}), s.In({1, s.n}), 0}); });
  c.AddWithInt8({kAdd}, "row", [](Sketch& s) { s.Apply({s.In({s.all}), s.In({s.all}), 0}); });
  c.AddWithInt8({kMul}, "pairs", [](Sketch& s) { s.Apply({s.In({s.all / 2, 2}), s.In({2}), 0}); });
  c.Add({kSelect}, "row",
        [](Sketch& s) { s.Apply({s.In({s.all}, kB8), s.In({s.all}), s.In({s.all})}); });
}

}  // namespace nnhal::worst
