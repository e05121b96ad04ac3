#include "service/cache/poly1305.h"

#include <openssl/evp.h>

#include <memory>

#include "hal/base/checkpoint.h"
#include "hal/base/status.h"

namespace nnhal::service {
namespace {

const unsigned char* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

absl::StatusOr<Poly1305Tag> Poly1305(std::string_view key,
                                     absl::Span<const std::string_view> parts) {
  static EVP_MAC* const kAlgorithm = EVP_MAC_fetch(nullptr, "POLY1305", nullptr);
  if (kAlgorithm == nullptr) return GeneralFailure("OpenSSL has no Poly1305");
  const std::unique_ptr<EVP_MAC_CTX, decltype(&EVP_MAC_CTX_free)> mac(EVP_MAC_CTX_new(kAlgorithm),
                                                                      EVP_MAC_CTX_free);
  bool ok = mac != nullptr && EVP_MAC_init(mac.get(), Unsigned(key), key.size(), nullptr) == 1;
  for (const std::string_view part : parts) {
    ForEachChunk(std::ssize(part), 1, [&](int64_t first, int64_t end) {
      ok = ok && EVP_MAC_update(mac.get(), Unsigned(part) + first, end - first) == 1;
    });
  }
  Poly1305Tag tag = {};
  size_t size = 0;
  if (!ok || EVP_MAC_final(mac.get(), tag.data(), &size, tag.size()) != 1) {
    return GeneralFailure("OpenSSL failed to compute Poly1305");
  }
  return tag;
}

}  // namespace nnhal::service
