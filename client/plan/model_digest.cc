#include "client/plan/model_digest.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <memory>
#include <span>
#include <type_traits>

#include "hal/base/deadline.h"
#include "hal/base/status.h"
#include "hal/base/unique_id.h"

namespace nnhal {
namespace {

class Hasher {
 public:
  Hasher() : ok_(context_ != nullptr && EVP_DigestInit(context_.get(), EVP_sha256()) == 1) {}

  template <typename... Numbers>
  void Add(Numbers... numbers) {
    static_assert((std::is_scalar_v<Numbers> && ...));
    (Update(&numbers, sizeof(numbers)), ...);
  }

  template <typename List>
  void AddList(const List& list) {
    Add(list.size());
    Update(list.data(), list.size() * sizeof(*list.data()));
  }

  // Without a hash, the result matches no other.
  std::string Finish() {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!ok_ || EVP_DigestFinal(context_.get(), digest, nullptr) != 1) {
      return Text(BootClock::now().time_since_epoch().count(), " ", UniqueId());
    }
    return {std::begin(digest), std::end(digest)};
  }

 private:
  void Update(const void* data, size_t size) {
    ok_ = ok_ && EVP_DigestUpdate(context_.get(), data, size) == 1;
  }

  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(),
                                                                         EVP_MD_CTX_free};
  bool ok_;
};

void AddOperand(const Operand& operand, Hasher& hasher) {
  hasher.Add(operand.type, operand.scale, operand.zero_point, operand.lifetime,
             operand.extra_params.index(), operand.is_exact, operand.size_names.size());
  for (const std::string& name : operand.size_names) hasher.AddList(name);
  hasher.AddList(operand.dimensions);
  if (const ChannelQuantization* channels = operand.channels()) {
    hasher.Add(channels->axis, channels->block_size);
    hasher.AddList(channels->zero_points);
    hasher.AddList(channels->scales);
  }
  if (const auto* data = std::get_if<ExtensionData>(&operand.extra_params)) hasher.AddList(*data);
  hasher.Add(operand.location.pool_index, operand.location.offset, operand.location.length);
}

}  // namespace

std::string ModelDigest(const ValidatedModel& model) {
  Hasher hasher;
  hasher.Add(model->relax_float32_to_float16, model->referenced.size(), model->extensions.size(),
             model->pools.size());
  for (const auto& [name, prefix] : model->extensions) {
    hasher.AddList(name);
    hasher.Add(prefix);
  }
  for (int64_t index = kMainSubgraph; index < std::ssize(model->referenced); ++index) {
    const Subgraph& subgraph = SubgraphAt(*model, index);
    hasher.Add(subgraph.operands.size(), subgraph.operations.size());
    for (const Operand& operand : subgraph.operands) AddOperand(operand, hasher);
    for (const Operation& operation : subgraph.operations) {
      hasher.Add(operation.type);
      hasher.AddList(operation.inputs);
      hasher.AddList(operation.outputs);
    }
    hasher.AddList(subgraph.inputs);
    hasher.AddList(subgraph.outputs);
  }
  // Whole, and not operand by operand, since any number of them may name the same bytes.
  hasher.AddList(model->operand_values);
  for (const auto& pool : model->pools) hasher.AddList(std::span(pool->data(), pool->size()));
  return hasher.Finish();
}

}  // namespace nnhal
