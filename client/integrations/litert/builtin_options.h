#pragma once

#include <string_view>

#include "client/import/tflite/source_graph.h"

namespace nnhal::delegate {

// What the file format calls a TfLiteType.
tflite::TensorType TypeOf(int code);

// The options of the builtin called `name`, from the struct that LiteRT has parsed them into.
tflite::Options ReadBuiltinOptions(std::string_view name, const void* builtin_data);

}  // namespace nnhal::delegate
