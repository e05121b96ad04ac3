// Operations that regroup elements without reordering those of any one tensor.
//
// RESHAPE, SQUEEZE, EXPAND_DIMS and RANK have one input and no parameters: shapes say it all.
// FILL's only input is the scalar to fill with.
#pragma once

namespace nnhal {

// CONCATENATION and PACK join their inputs along `axis` of the output, and SPLIT cuts its input
// into equal parts along it. Only in CONCATENATION may the parts differ in size or quantization.
struct JoinParameters {
  int axis = 0;
};

}  // namespace nnhal
