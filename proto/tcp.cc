#include "proto/tcp.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "absl/strings/numbers.h"
#include "hal/base/status.h"
#include "hal/limits.h"

namespace nnhal::proto {
namespace {

absl::StatusOr<std::string> ReadPem(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return SystemError(Text("cannot read ", Quoted(path)));
  std::string text(kMaxSettingsFileBytes + 1, 0);
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (text.size() > kMaxSettingsFileBytes)
    return InvalidArgument(Quoted(path), " is too large for a PEM file");
  return text;
}

// Null if `pem` holds no such object. An empty passphrase keeps OpenSSL from asking the terminal.
template <typename T>
std::shared_ptr<T> Parse(const std::string& pem, T* (*read)(BIO*, T**, pem_password_cb*, void*),
                         void (*release)(T*)) {
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                    BIO_free);
  char passphrase = 0;
  std::shared_ptr<T> object(read(source.get(), nullptr, nullptr, &passphrase), release);
  ERR_clear_error();
  return object;
}

}  // namespace

absl::StatusOr<HostAndPort> SplitAddress(std::string_view address) {
  const size_t colon = address.rfind(':');
  std::string_view host = address.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);
  const std::string port(colon == std::string_view::npos ? "" : address.substr(colon + 1));
  uint32_t number = 0;
  if (host.empty() || host.find_first_of(is_bracketed ? "/" : "/:") != std::string_view::npos ||
      !absl::SimpleAtoi(port, &number) || number > UINT16_MAX) {
    return InvalidArgument("the address ", Quoted(address), " is neither unix:PATH nor HOST:PORT");
  }
  return HostAndPort{std::string(host), std::to_string(number)};
}

absl::StatusOr<TlsMaterial> LoadTlsMaterial(const TcpSecurity& security) {
  const auto& [certificate_file, key_file, authority_file, allow_plain] = security;
  const int given = !certificate_file.empty() + !key_file.empty() + !authority_file.empty();
  if (given == 0 && allow_plain) return TlsMaterial();
  if (given < 3) {
    return InvalidArgument("TCP needs a TLS certificate, its key and an authority",
                           given == 0 ? ", unless plain TCP is allowed" : "");
  }
  TlsMaterial material;
  NNHAL_ASSIGN_OR_RETURN(material.certificate, ReadPem(certificate_file));
  NNHAL_ASSIGN_OR_RETURN(material.key, ReadPem(key_file));
  NNHAL_ASSIGN_OR_RETURN(material.authority, ReadPem(authority_file));
  const auto certificate = Parse(material.certificate, PEM_read_bio_X509, X509_free);
  const auto key = Parse(material.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (certificate == nullptr ||
      Parse(material.authority, PEM_read_bio_X509, X509_free) == nullptr) {
    return InvalidArgument(Quoted(certificate == nullptr ? certificate_file : authority_file),
                           " holds no PEM certificate");
  }
  if (key == nullptr) return InvalidArgument(Quoted(key_file), " holds no unencrypted PEM key");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    return InvalidArgument(Quoted(key_file), " is not the key of ", Quoted(certificate_file));
  }
  return material;
}

}  // namespace nnhal::proto
