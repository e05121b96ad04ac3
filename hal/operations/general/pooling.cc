#include "hal/operations/general/pooling.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "hal/operations/families.h"

namespace nnhal {
namespace {

using namespace spec;  // NOLINT(google-build-using-namespace)

template <Pooling kKind>
absl::Status ResolvePooling(Resolver& resolver) {
  NNHAL_ASSIGN_OR_RETURN(const int64_t width, resolver.Positive("filter_width"));
  NNHAL_ASSIGN_OR_RETURN(const int64_t height, resolver.Positive("filter_height"));
  NNHAL_RETURN_IF_ERROR(resolver.ReadActivation());
  const int64_t channels = ImageShape::Of(resolver.Shape("input"), resolver.ReadLayout()).channels;
  NNHAL_ASSIGN_OR_RETURN(const Window window, ResolveWindow(resolver, height, width, channels));
  resolver.SetParameters(PoolingParameters{window, kKind});
  return absl::OkStatus();
}

// Only taps inside the input count, however large the window is.
double PoolingWork(const Resolver& resolver) {
  const Window& window =
      std::any_cast<PoolingParameters>(&resolver.resolution().parameters)->window;
  const int64_t taps =
      std::min(window.y.size, window.input.height) * std::min(window.x.size, window.input.width);
  return static_cast<double>(ElementCount(window.output.dimensions())) * static_cast<double>(taps);
}

template <Pooling kKind>
OperationSpec Pool(OperationType type, std::string_view name, const TypeTable& types) {
  return {.type = type,
          .name = name,
          .op = Op::kPool,
          .types = types,
          .signatures = WindowSignatures({Data("input").Rank(4)},
                                         {Parameter("filter_width"), Parameter("filter_height"),
                                          kActivation, kLayout.Optional()},
                                         Data("output").Rank(4).KeepsQuantization()),
          .resolve = ResolvePooling<kKind>,
          .work = PoolingWork,
          .takes_open_sizes = true};
}

}  // namespace

OperationFamily PoolingOperations() {
  return {
      Pool<Pooling::kAverage>(OperationType::kAveragePool2d, "AVERAGE_POOL_2D", FloatsAndQuant8()),
      Pool<Pooling::kMax>(OperationType::kMaxPool2d, "MAX_POOL_2D", FloatsAndQuant8()),
      Pool<Pooling::kL2>(OperationType::kL2Pool2d, "L2_POOL_2D", Floats()),
  };
}

}  // namespace nnhal
