#include "service/relay/tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <vector>

#include "hal/base/status.h"

namespace nnhal::service {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

absl::Status TlsError(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return absl::UnauthenticatedError(
      Text(what, ": ", reason != nullptr ? reason : "it was cut off"));
}

Owned<BIO> Source(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free_all};
}

std::vector<Owned<X509>> Certificates(const std::string& pem) {
  std::vector<Owned<X509>> all;
  const Owned<BIO> source = Source(pem);
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) {
    all.emplace_back(next, X509_free);
  }
  ERR_clear_error();  // The end of the text counts as one.
  return all;
}

// gRPC's clients insist on being told that this is HTTP/2.
int SelectHttp2(SSL* /*connection*/, const uint8_t** selected, uint8_t* length,
                const uint8_t* offered, unsigned offered_length, void* /*context*/) {
  for (unsigned at = 0; at + 2 < offered_length; at += 1 + offered[at]) {
    if (offered[at] != 2 || offered[at + 1] != 'h' || offered[at + 2] != '2') continue;
    *selected = offered + at + 1;
    *length = 2;
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

std::string AsUtf8(const ASN1_STRING* text) {
  uint8_t* bytes = nullptr;
  const int length = ASN1_STRING_to_UTF8(&bytes, text);
  if (length < 0) return "";
  std::string result(reinterpret_cast<char*>(bytes), length);
  OPENSSL_free(bytes);
  return result;
}

std::string TextOf(const GENERAL_NAME& name) {
  if (name.type == GEN_DNS || name.type == GEN_EMAIL || name.type == GEN_URI) {
    return AsUtf8(name.d.ia5);
  }
  const int length = name.type == GEN_IPADD ? ASN1_STRING_length(name.d.ip) : 0;
  std::array<char, INET6_ADDRSTRLEN> text = {};
  if (length == 4 || length == 16) {
    inet_ntop(length == 4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(name.d.ip), text.data(),
              text.size());
  }
  return text.data();
}

std::string NameOf(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int common = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  std::string name =
      common < 0 ? "" : AsUtf8(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common)));
  const Owned<GENERAL_NAMES> others(static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(
                                        &certificate, NID_subject_alt_name, nullptr, nullptr)),
                                    GENERAL_NAMES_free);
  for (int i = 0; name.empty() && i < sk_GENERAL_NAME_num(others.get()); ++i) {
    name = TextOf(*sk_GENERAL_NAME_value(others.get(), i));
  }
  return name;
}

// A record may need the socket in either direction, whichever way the caller's bytes go.
class TlsStream final : public ByteStream {
 public:
  TlsStream(int socket, SSL_CTX* context)
      : ByteStream(socket), connection_(SSL_new(context), SSL_free) {}

  absl::StatusOr<std::string> Accept(Deadline deadline) {
    if (connection_ == nullptr || SSL_set_fd(connection_.get(), socket()) != 1) {
      return TlsError("cannot begin a TLS handshake");
    }
    for (int result = 0; (result = SSL_accept(connection_.get())) != 1;) {
      const int events = EventsFor(result);
      if (events == 0) return TlsError("the TLS handshake failed");
      pollfd watched = {socket(), static_cast<int16_t>(events)};
      const timespec left = ToTimespec(TimeUntil(deadline));
      if (HasPassed(deadline) || ppoll(&watched, 1, &left, nullptr) == 0) {
        return absl::DeadlineExceededError("the TLS handshake took too long");
      }
    }
    std::string name = NameOf(*SSL_get0_peer_certificate(connection_.get()));
    if (name.empty()) return absl::UnauthenticatedError("the certificate has no name");
    return name;
  }

  std::optional<size_t> Read(std::span<char> room) override {
    to_read_ = POLLIN;
    return Moved(SSL_read(connection_.get(), room.data(), static_cast<int>(room.size())), to_read_);
  }

  std::optional<size_t> Write(std::string_view bytes) override {
    to_write_ = POLLOUT;
    return Moved(SSL_write(connection_.get(), bytes.data(), static_cast<int>(bytes.size())),
                 to_write_);
  }

  int EventsToRead() const override { return to_read_; }
  int EventsToWrite() const override { return to_write_; }
  bool has_buffered() const override { return SSL_pending(connection_.get()) > 0; }

 private:
  // 0 if waiting will not help.
  int EventsFor(int result) const {
    const int error = SSL_get_error(connection_.get(), result);
    return error == SSL_ERROR_WANT_READ ? POLLIN : error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
  }

  std::optional<size_t> Moved(int result, int& events) const {
    if (result > 0) return result;
    events = EventsFor(result);
    return events != 0 ? std::optional<size_t>(0) : std::nullopt;
  }

  const Owned<SSL> connection_;
  int to_read_ = POLLIN;
  int to_write_ = POLLOUT;
};

}  // namespace

absl::StatusOr<TlsServer> TlsServer::Create(const proto::TlsMaterial& material) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* const context = owner.get();
  if (context == nullptr) return TlsError("cannot set up TLS");
  // HTTP/2 wants at least TLS 1.2, with ephemeral keys and authenticated encryption.
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_alpn_select_cb(context, SelectHttp2, nullptr);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // An authority may be an intermediate one.
  X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
  // A session that outlived its connection would be charged to nobody.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);

  const std::vector<Owned<X509>> chain = Certificates(material.certificate);
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Source(material.key).get(), nullptr, nullptr, nullptr),
      EVP_PKEY_free);
  bool is_set = !chain.empty() && SSL_CTX_use_certificate(context, chain[0].get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key.get()) == 1;
  for (size_t i = 1; i < chain.size(); ++i) {
    is_set = is_set && SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  for (const Owned<X509>& authority : Certificates(material.authority)) {
    is_set = is_set && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get()) == 1 &&
             SSL_CTX_add_client_CA(context, authority.get()) == 1;
  }
  if (!is_set) return TlsError("cannot use the certificates");
  return TlsServer(std::move(owner));
}

absl::StatusOr<TlsServer::Client> TlsServer::Accept(int socket, Deadline deadline) const {
  auto stream = std::make_unique<TlsStream>(socket, context_.get());
  NNHAL_ASSIGN_OR_RETURN(std::string name, stream->Accept(deadline));
  return Client{std::move(stream), std::move(name)};
}

}  // namespace nnhal::service
