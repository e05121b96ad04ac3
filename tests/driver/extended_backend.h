// A backend that has one extension and nothing else. It shows what the driver does for extensions,
// hints and saved compilations.
#pragma once

#include <atomic>

#include "hal/graph/host_backend.h"

namespace nnhal {

class ExtendedBackend final : public HostBackend {
 public:
  static constexpr char kExtension[] = "com.example.pixels";

  // An operand type: a tensor of three bytes to the element.
  static constexpr uint16_t kPixels = 1;

  // Operations from pixels to pixels. The first adds the two hints to each byte. The second gives
  // what it finds in its scratch memory, and leaves its input there.
  static constexpr uint16_t kBrighten = 1;
  static constexpr uint16_t kSwapWithScratch = 2;

  // A hint of one byte, for prepare and for a run.
  static constexpr uint16_t kBrightness = 7;

  const BackendInfo& info() const override { return info_; }
  absl::Status Supports(const Graph& graph, const Node& node) const override;
  absl::Status SupportsUnresolved(const Graph& graph, const Node& node) const override;
  absl::StatusOr<ExtensionResolution> ResolveExtension(
      OperationType type, std::span<const Tensor* const> inputs,
      std::span<const OperandInfo> outputs) const override;
  absl::StatusOr<std::unique_ptr<Compilation>> Compile(const Graph& graph) override;
  void Submit(const Submission& submission, Fence& done) override;

  std::atomic<int> restored = 0;  // Compilations that got back what they had saved.

 private:
  const BackendInfo info_ = {.name = "extended",
                             .capabilities = Capabilities::Uniform({1, 1}),
                             .optimizations = {.reuse_arena = true},
                             .extensions = {{kExtension, {{kPixels, /*is_tensor=*/true, 3}}}},
                             .saves_work = true};
};

}  // namespace nnhal
