#include "io/hub/server.h"

#include <weft/core/error.h>

#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <csignal>
#include <utility>

namespace weft::test {
namespace {

using detail::concat;

template <class T, class Free>
std::unique_ptr<T, Free*> owned(T* pointer, Free* free) {
  if (pointer == nullptr) fail("OpenSSL failed");
  return {pointer, free};
}

std::string between(const std::string& text, const std::string& before, const std::string& after) {
  const size_t found = text.find(before);
  if (found == std::string::npos) return {};
  const size_t start = found + before.size();
  return text.substr(start, text.find(after, start) - start);
}

std::string text_of(const Reply& reply, bool with_body) {
  std::string text = concat("HTTP/1.1 ", reply.status, " Status\r\nConnection: close\r\n");
  if (reply.has_length) text += concat("Content-Length: ", reply.body.size(), "\r\n");
  for (const auto& [name, value] : reply.headers) text += concat(name, ": ", value, "\r\n");
  return text + "\r\n" + (with_body ? reply.body.substr(0, reply.cut_at) : "");
}

}  // namespace

Port::Port(bool listens, Address address)
    : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)), address_(address) {
  sockaddr_in bound{.sin_family = AF_INET,
                    .sin_port = htons(address.port),
                    .sin_addr = {htonl(INADDR_LOOPBACK - 1 + address.host)}};
  auto* general = reinterpret_cast<sockaddr*>(&bound);
  socklen_t size = sizeof(bound);
  if (bind(socket(), general, size) != 0 || getsockname(socket(), general, &size) != 0 ||
      (listens && listen(socket(), 64) != 0)) {
    fail("cannot open a port on loopback");
  }
  address_.port = ntohs(bound.sin_port);
}

std::string Port::url(const std::string& scheme) const {
  return concat(scheme, "://127.0.0.", int{address_.host}, ':', int{address_.port});
}

Server::Server(Handler handler, Scheme scheme, Address address)
    : handler_(std::move(handler)), port_(/*listens=*/true, address) {
  // Clients hang up on replies that they do not like.
  std::signal(SIGPIPE, SIG_IGN);
  if (scheme == Scheme::https) make_certificate();
  thread_ = std::thread([this] {
    while (true) {
      const detail::Descriptor connection(accept(port_.socket(), nullptr, nullptr));
      if (connection.number() < 0) return;
      serve(connection.number());
    }
  });
}

Server::~Server() {
  shutdown(port_.socket(), SHUT_RDWR);
  thread_.join();
}

std::vector<Request> Server::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void Server::make_certificate() {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const auto name = owned(X509_NAME_new(), X509_NAME_free);
  X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("127.0.0.1"), -1, -1, 0);
  const auto certificate = owned(X509_new(), X509_free);
  X509_set_subject_name(certificate.get(), name.get());
  X509_set_issuer_name(certificate.get(), name.get());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), nullptr);

  tls_ = owned(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_use_certificate(tls_.get(), certificate.get());
  SSL_CTX_use_PrivateKey(tls_.get(), key.get());
  const auto pem = owned(BIO_new(BIO_s_mem()), BIO_free_all);
  PEM_write_bio_X509(pem.get(), certificate.get());
  certificate_.resize(BIO_ctrl_pending(pem.get()));
  BIO_read(pem.get(), certificate_.data(), static_cast<int>(certificate_.size()));
}

void Server::serve(int connection) {
  BIO* plain = BIO_new_socket(connection, BIO_NOCLOSE);
  const auto stream =
      owned(tls_ ? BIO_push(BIO_new_ssl(tls_.get(), /*client=*/0), plain) : plain, BIO_free_all);
  std::string head;
  char byte = 0;
  while (!head.ends_with("\r\n\r\n")) {
    if (BIO_read(stream.get(), &byte, 1) != 1) return;
    head += byte;
  }
  const Request request{.method = between(head, "", " "),
                        .target = between(head, " ", " "),
                        .authorization = between(head, "\nAuthorization: ", "\r"),
                        .range = between(head, "\nRange: bytes=", "\r")};
  {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
  }
  const Reply reply = handler_(request);
  const std::string text = text_of(reply, request.method != "HEAD");
  for (size_t sent = 0, count = 0; sent < text.size(); sent += count) {
    if (BIO_write_ex(stream.get(), text.data() + sent, text.size() - sent, &count) != 1) return;
  }
  if (reply.stalls) BIO_read(stream.get(), &byte, 1);
}

}  // namespace weft::test
