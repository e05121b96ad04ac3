#pragma once

#include <filesystem>
#include <string>

namespace nnhal {

// Where the slow work of compiling, such as a GPU's pipelines, is kept between runs of a program.
// It holds no weights, and a device that has no such work, as `cpu`, leaves it alone.
struct CacheFolder {
  std::filesystem::path path;

  // Any text that is the same for the same model. By default it is made from the model's file name
  // and outline. Models that have the same one overwrite each other's work, but never use it.
  std::string token;
};

}  // namespace nnhal
