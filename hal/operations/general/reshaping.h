// Operations that regroup elements without reordering those of any one tensor.
//
// RESHAPE and RANK have one input and no parameters: shapes say it all.
// FILL's only input is the element to fill with.
#pragma once

namespace nnhal {

// CONCAT joins its inputs along `axis` of the output. They may differ in quantization, and may all
// lack that axis, which stacks them. SPLIT cuts its input into equal parts along it.
struct JoinParameters {
  int axis = 0;
};

}  // namespace nnhal
