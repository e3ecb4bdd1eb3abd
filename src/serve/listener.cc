#include "serve/listener.h"

#include <boost/asio/post.hpp>

#include "core/error.h"
#include "core/notice.h"

namespace resnet::serve {

using Tcp = asio::ip::tcp;

Listener::Listener(const Options& options, int port, std::string_view flag) {
  ErrorCode error;
  const auto found =
      Tcp::resolver(events_).resolve(options.host, std::to_string(port), Tcp::resolver::passive, error);
  if (error) fail("cannot listen on {}: {}; check --host", options.address(port), error.message());
  try {
    acceptor_ = Tcp::acceptor(events_, found.begin()->endpoint());
  } catch (const boost::system::system_error& failure) {
    fail("cannot listen on {}: {}; choose another --{} or --host", options.address(port),
         failure.code().message(), flag);
  }
  acceptor_.non_blocking(true);
  acceptor_.set_option(Tcp::no_delay(true));  // which its clients inherit
}

void Listener::start(Owner owner) {
  owner_ = std::move(owner);
  await_clients();
  thread_ = start_thread_for(events_);
}

void Listener::stop() {
  asio::post(events_, [this] {
    // Those that the system has already taken in have been promised an answer too.
    accept_waiting(SOMAXCONN);
    acceptor_.close();
    owner_.on_closed();
  });
  thread_.join();
}

void Listener::await_clients() {
  constexpr int kMostAtOnce = 16;
  constexpr std::chrono::milliseconds kPause(5);
  if (!acceptor_.is_open()) return;
  acceptor_.async_wait(Tcp::acceptor::wait_read, [=, this](const ErrorCode& /*error*/) {
    if (!acceptor_.is_open() || accept_waiting(kMostAtOnce)) return await_clients();
    pause_.expires_after(kPause);
    pause_.async_wait([this](const ErrorCode& /*error*/) { await_clients(); });
  });
}

bool Listener::accept_waiting(int most) {
  try {
    for (ErrorCode error; most > 0; --most) {
      if (!owner_.has_room()) return false;
      Socket socket = acceptor_.accept(error);
      if (error) return error == asio::error::would_block;
      owner_.take(std::move(socket));
    }
    return true;
  } catch (const std::exception& error) {
    notice("A connection was dropped: {}; lower --max_connections.", error.what());
    return false;
  }
}

asio::ssl::context load_tls(const Options& options) {
  using Tls = asio::ssl::context;
  Tls tls(Tls::tls_server);
  tls.set_options(Tls::no_tlsv1 | Tls::no_tlsv1_1);
  tls.set_password_callback([](size_t /*most*/, Tls::password_purpose /*purpose*/) { return std::string(); });
  try {
    tls.use_certificate_chain_file(options.tls_certificate_file);
  } catch (const boost::system::system_error&) {
    fail("{}: cannot be read as a certificate; give a PEM file", options.tls_certificate_file);
  }
  SSL_CTX* const native = tls.native_handle();
  if (SSL_CTX_use_PrivateKey_file(native, options.tls_key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(native) != 1)
    fail("{}: cannot be read as that certificate's key; give a PEM file with no passphrase",
         options.tls_key_file);
  return tls;
}

}  // namespace resnet::serve
