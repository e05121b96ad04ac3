#include "driver/weights/model_weights.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "hal/graph/constant_bytes.h"
#include "hal/graph/host_backend.h"

namespace nnhal::driver {
namespace {

using Bytes = std::span<const std::byte>;

// Up to here, a private copy takes less than the record of a shared one.
constexpr int64_t kMostPrivateBytes = 128;

// Passes read the values of small constants, and never those of one this large.
constexpr int64_t kLeastDroppedBytes = 16 << 10;

Bytes BytesOf(const Tensor& constant) {
  return {constant.constant.get(), static_cast<size_t>(constant.byte_size())};
}

std::array<Bytes, 2> ListsOf(const ChannelQuantization& channels) {
  return {std::as_bytes(std::span(channels.scales)),
          std::as_bytes(std::span(channels.zero_points))};
}

// As when a GPU was lost, with all that it held. The model must be prepared anew.
absl::Status BytesAreGone() {
  return absl::UnavailableError(
      "these shapes need weights in another form than the one that was packed");
}

}  // namespace

template <typename Owner>
absl::StatusOr<Known> ModelWeights::Know(const Owner& owner, Bytes bytes) {
  if (const std::optional<Known> found = known_.Find(bytes)) return *found;
  Known known;
  NNHAL_ASSIGN_OR_RETURN(known.digest, digester_.Of(bytes));
  known_.Add(owner, bytes, known);
  return known;
}

// What a backend packs through this stays with the model.
class ModelWeights::Ahead final : public WeightCache {
 public:
  explicit Ahead(ModelWeights& weights) : weights_(weights) {}

  absl::StatusOr<std::shared_ptr<const std::byte>> Keep(const Tensor& constant) override {
    NNHAL_ASSIGN_OR_RETURN(const Known known, weights_.Know(constant.constant, BytesOf(constant)));
    return weights_.Copy(constant, known, /*pins=*/true);
  }

  Object Reserve(int64_t bytes) override { return weights_.Reserve(bytes); }

 private:
  Object Find(Sources sources, const Recipe& recipe, Size bytes,
              absl::FunctionRef<Object()> pack) override {
    return weights_.FindPacking(sources, recipe, bytes, pack, /*is_ahead=*/true);
  }

  ModelWeights& weights_;
};

absl::Status ModelWeights::Retain(Tensor& tensor) {
  if (tensor.constant == nullptr) return absl::OkStatus();
  NNHAL_RETURN_IF_ERROR(RetainScales(tensor.quantization));
  NNHAL_ASSIGN_OR_RETURN(const Known known, Know(tensor.constant, BytesOf(tensor)));
  if (known.retention != Retention::kNone) return absl::OkStatus();
  NNHAL_ASSIGN_OR_RETURN(tensor.constant, Copy(tensor, known, /*pins=*/false));
  known_.Add(tensor.constant, BytesOf(tensor), {known.digest, Retention::kBytes});
  return absl::OkStatus();
}

absl::Status ModelWeights::Retain(Graph& graph) {
  Ahead ahead(*this);
  NNHAL_ASSIGN_OR_RETURN(const std::vector<int32_t> packed, backend_.PackAhead(graph, ahead));
  std::vector<int32_t> other_reads = CountReads(graph);
  for (const int32_t index : packed) {
    for (const TensorId id : graph.nodes[index].inputs) {
      if (id != kNoTensor) --other_reads[id];
    }
  }

  std::map<std::pair<const std::byte*, int64_t>, std::vector<Tensor*>> by_bytes;
  for (Tensor& tensor : graph.tensors) {
    if (tensor.constant == nullptr) continue;
    by_bytes[{tensor.constant.get(), tensor.byte_size()}].push_back(&tensor);
  }
  const auto may_go = [&](const Tensor* tensor) {
    return other_reads[tensor - graph.tensors.data()] == 0 &&
           tensor->byte_size() >= kLeastDroppedBytes;
  };
  for (const auto& [place, tensors] : by_bytes) {
    if (std::ranges::all_of(tensors, may_go)) NNHAL_RETURN_IF_ERROR(DropBytes(tensors));
    for (Tensor* tensor : tensors) NNHAL_RETURN_IF_ERROR(Retain(*tensor));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const std::byte>> ModelWeights::Keep(const Tensor& constant) {
  if (constant.byte_size() <= kMostPrivateBytes) {
    return CopyOfBytes(constant.constant.get(), constant.byte_size());
  }
  NNHAL_ASSIGN_OR_RETURN(const Known known, Know(constant.constant, BytesOf(constant)));
  if (known.retention == Retention::kBytes) return constant.constant;
  return Copy(constant, known, /*pins=*/false);
}

WeightCache::Object ModelWeights::Reserve(int64_t bytes) {
  NNHAL_ASSIGN_OR_RETURN(Charge charge, tenant_.memory.Take(bytes));
  NNHAL_ASSIGN_OR_RETURN(Charge tally, reserved_.Take(bytes));
  return std::shared_ptr<const void>(
      std::make_shared<std::pair<Charge, Charge>>(std::move(charge), std::move(tally)));
}

HeldMemory ModelWeights::held() const {
  HeldMemory held = {.own_bytes = reserved_.used()};
  const std::scoped_lock lock(mutex_);
  for (const auto& [id, entry] : uses_) {
    if (!entry.owner.expired()) held.weights.push_back({id, entry.bytes});
  }
  return held;
}

WeightCache::Object ModelWeights::Find(Sources sources, const Recipe& recipe, Size bytes,
                                       absl::FunctionRef<Object()> pack) {
  if (std::shared_ptr<const void> found = pinned_.Find(sources, recipe)) return found;
  return FindPacking(sources, recipe, bytes, pack, /*is_ahead=*/false);
}

WeightCache::Object ModelWeights::FindCode(const Recipe& recipe, int64_t bytes,
                                           absl::FunctionRef<Object()> build) {
  return shared_->code().Find(recipe, tenant_, bytes, build);
}

WeightCache::Object ModelWeights::FindPacking(Sources sources, const Recipe& recipe, Size bytes,
                                              absl::FunctionRef<Object()> pack, bool is_ahead) {
  Recipe key("packed", sources.size());
  bool are_retained = !sources.empty();
  bool have_bytes = true;
  for (const Tensor* source : sources) {
    key.Add(source != nullptr);
    if (source == nullptr) continue;
    NNHAL_ASSIGN_OR_RETURN(const Known known, Know(source->constant, BytesOf(*source)));
    are_retained = are_retained && known.retention != Retention::kNone;
    have_bytes = have_bytes && known.retention != Retention::kPackings;
    key.Add(known.digest[0], known.digest[1], source->element, source->opaque_size, source->scale(),
            source->zero_point());
    key.AddBytes(std::as_bytes(std::span(source->dimensions.data(), source->dimensions.size())));
    NNHAL_RETURN_IF_ERROR(Describe(source->quantization.channels, key));
  }
  key.AddBytes(recipe.bytes());
  const auto make = [&]() -> Object { return have_bytes ? pack() : BytesAreGone(); };
  Object packing = Hold(std::move(key), bytes, make, is_ahead || are_retained);
  // Scales that are not retained have new addresses for each shape.
  const auto has_lasting_scales = [&](const Tensor* source) {
    if (source == nullptr || source->channels() == nullptr) return true;
    return known_.Find(ListsOf(*source->channels())[0]).value_or(Known()).retention ==
           Retention::kBytes;
  };
  if (packing.ok() && are_retained && std::ranges::all_of(sources, has_lasting_scales)) {
    pinned_.Add(sources, recipe, *packing);
  }
  return packing;
}

WeightCache::Object ModelWeights::Hold(Recipe key, Size bytes, absl::FunctionRef<Object()> make,
                                       bool pins) {
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<const SharedWeights::Share> share,
                         shared_->Find(std::move(key), tenant_, bytes, make));
  const std::scoped_lock lock(mutex_);
  SweepExpired(uses_, next_sweep_);
  UseEntry& entry = uses_[share->size.id];
  Use use = entry.owner.lock();
  if (use == nullptr) {
    use = std::make_shared<Use::element_type>(share);
    entry = {use, share->size.bytes, nullptr};
  }
  if (pins) entry.pinned = use;
  return std::shared_ptr<const void>(use, share->object);
}

absl::StatusOr<std::shared_ptr<const std::byte>> ModelWeights::Copy(const Tensor& constant,
                                                                    const Known& known, bool pins) {
  const auto copy = [&]() -> Object {
    if (known.retention == Retention::kPackings) return BytesAreGone();
    NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<HostBuffer> buffer,
                           HostBuffer::Allocate(constant.byte_size()));
    NNHAL_RETURN_IF_ERROR(buffer->Write(0, BytesOf(constant)));
    return std::shared_ptr<const void>(buffer, buffer->data());
  };
  NNHAL_ASSIGN_OR_RETURN(
      const std::shared_ptr<const void> found,
      Hold(Recipe("bytes", constant.byte_size(), known.digest[0], known.digest[1]),
           constant.byte_size(), copy, pins));
  return std::static_pointer_cast<const std::byte>(found);
}

absl::Status ModelWeights::RetainScales(Quantization& quantization) {
  const std::shared_ptr<const ChannelQuantization> original = quantization.channels;
  if (original == nullptr) return absl::OkStatus();
  Recipe key("scales");
  NNHAL_RETURN_IF_ERROR(Describe(original, key));
  const std::array<Bytes, 2> lists = ListsOf(*original);
  const auto copy = [&]() -> Object {
    return std::shared_ptr<const void>(std::make_shared<const ChannelQuantization>(*original));
  };
  NNHAL_ASSIGN_OR_RETURN(
      const std::shared_ptr<const void> found,
      Hold(std::move(key), std::ssize(lists[0]) + std::ssize(lists[1]), copy, /*pins=*/false));
  quantization.channels = std::static_pointer_cast<const ChannelQuantization>(found);
  for (size_t i = 0; i < lists.size(); ++i) {
    if (lists[i].empty()) continue;
    NNHAL_ASSIGN_OR_RETURN(const Known known, Know(original, lists[i]));
    known_.Add(found, ListsOf(*quantization.channels)[i], {known.digest, Retention::kBytes});
  }
  return absl::OkStatus();
}

// Pages that are never written take no memory.
absl::Status ModelWeights::DropBytes(std::span<Tensor* const> with_same_bytes) {
  const Tensor& first = *with_same_bytes[0];
  NNHAL_ASSIGN_OR_RETURN(const Known known, Know(first.constant, BytesOf(first)));
  NNHAL_ASSIGN_OR_RETURN(const std::shared_ptr<Memory> zeros,
                         Memory::CreatePrivate(first.byte_size()));
  NNHAL_RETURN_IF_ERROR(zeros->Seal());
  for (Tensor* tensor : with_same_bytes) tensor->constant = {zeros, zeros->data()};
  known_.Add(zeros, BytesOf(first), {known.digest, Retention::kPackings});
  return absl::OkStatus();
}

absl::Status ModelWeights::Describe(const std::shared_ptr<const ChannelQuantization>& channels,
                                    Recipe& key) {
  key.Add(channels != nullptr);
  if (channels == nullptr) return absl::OkStatus();
  key.Add(channels->axis, channels->block_size);
  for (const Bytes list : ListsOf(*channels)) {
    key.Add(list.empty());
    if (list.empty()) continue;
    NNHAL_ASSIGN_OR_RETURN(const Known known, Know(channels, list));
    key.Add(known.digest[0], known.digest[1]);
  }
  return absl::OkStatus();
}

}  // namespace nnhal::driver
