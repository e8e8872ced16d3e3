#pragma once

#include <weft/io/detail/file.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

struct ssl_ctx_st;

namespace weft::test {

struct Request {
  std::string method;
  std::string target;
  std::string authorization;
  std::string range;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string> headers;
  std::string body;
  /// Without one, the body ends where the connection does.
  bool has_length = true;
  /// Sends only so much of the body.
  size_t cut_at = std::string::npos;
  /// Then keeps the connection open until the client gives up.
  bool stalls = false;
};

struct Address {
  /// The last number of 127.0.0.N.
  uint8_t host = 1;
  /// 0 takes any that is free.
  uint16_t port = 0;
};

/// A port on loopback. It refuses connections, or if it listens, takes them and never answers.
class Port {
 public:
  explicit Port(bool listens, Address address = {});

  int socket() const { return socket_.number(); }
  Address address() const { return address_; }
  std::string url(const std::string& scheme = "http") const;

 private:
  detail::Descriptor socket_;
  Address address_;
};

enum class Scheme : uint8_t { http, https };

/// Answers one request to a connection, one connection at a time.
class Server {
 public:
  using Handler = std::function<Reply(const Request&)>;

  explicit Server(Handler handler, Scheme scheme = Scheme::http, Address address = {});
  ~Server();

  Address address() const { return port_.address(); }
  std::string url() const { return port_.url(tls_ ? "https" : "http"); }
  /// Self-signed, for 127.0.0.1, in PEM.
  const std::string& certificate() const { return certificate_; }
  /// Those since the last call.
  std::vector<Request> take_requests();

 private:
  void make_certificate();
  void serve(int connection);

  Handler handler_;
  Port port_;
  std::shared_ptr<ssl_ctx_st> tls_;
  std::string certificate_;
  std::mutex mutex_;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace weft::test
