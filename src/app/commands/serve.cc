#include <arpa/inet.h>

#include <algorithm>
#include <cstdlib>

#include "app/cli/console.h"
#include "app/cli/signals.h"
#include "app/commands/commands.h"
#include "app/compat/device_flags.h"
#include "app/compat/serving_flags.h"
#include "app/version.h"
#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "serve/grpc/grpc_server.h"
#include "serve/http/rest.h"
#include "serve/server.h"
#include "settings/options.h"
#include "settings/table.h"

namespace resnet {
namespace {

struct TokenFlags {
  std::string file;
  bool allowed_without_tls = false;
};

void add_server_flags(Flags& flags, serve::Options& o, TokenFlags& token) {
  flags.heading("Server");
  flags
      .add("model_base_path", o.model_base_path,
           "The --export_dir. Its highest version is served, and new ones are swapped in.")
      .path()
      .prominent();
  flags.add("model_dir", o.model_dir, "A run, whose model is served as it is now, with no export.")
      .path()
      .prominent();
  flags.add("model_name", o.model_name, "The name that clients ask for.").prominent();
  flags.add("rest_api_port", o.rest_api_port, "For REST and the page; 0 turns it off.")
      .range(0, 65535)
      .prominent();
  flags.add("port", o.port, "For gRPC; 0 turns it off.").range(0, 65535).prominent();
  flags.add("host", o.host, "The address to listen on; 0.0.0.0 admits other machines.").prominent();
  flags.add("token_file", token.file, "A file with the bearer token that clients must send.")
      .path()
      .prominent();
  flags.add("tls_certificate_file", o.tls_certificate_file, "A PEM certificate chain, for TLS on both ports.")
      .path();
  flags.add("tls_key_file", o.tls_key_file, "Its PEM key.").path();
  flags.add("allow_token_without_tls", token.allowed_without_tls,
            "Let other machines send the token in the clear, as a proxy that ends TLS does.");
  flags
      .add("max_batch_size", o.batching.max_batch_size,
           "The most images that run at once; by default up to 16 on a processor, and 32 on each GPU or TPU.")
      .range(1, 4096);
  flags
      .add("file_system_poll_wait_seconds", o.file_system_poll_wait_seconds,
           "How often to look for a new version; 0 means never.")
      .range(0, 1e6);
  add_dtype_setting(flags, o.dtype);
}

void add_limit_flags(Flags& flags, serve::Limits& l) {
  flags.heading("Limits");
  flags.add("max_body_bytes", l.max_body_bytes, "Of a request's body or message.").range(1, INT32_MAX);
  flags
      .add("max_buffered_bytes", l.max_buffered_bytes,
           "Of all the bodies and replies in hand, for each protocol.")
      .range(1);
  flags.add("max_header_bytes", l.max_header_bytes, "Of a request's headers.").range(256, 65535);
  flags.add("max_json_depth", l.max_json_depth, "How deeply JSON may nest.").range(1, 1000);
  flags.add("max_instances", l.max_instances, "Images in a request.").range(1, 1e6);
  flags.add("max_pixels_in_flight", l.max_pixels_in_flight, "Of the images being decoded; further ones wait.")
      .range(1);
  flags.add("max_queue", l.max_queue, "Images in hand; further requests get 429.").range(1, 1e6);
  flags
      .add("max_connections", l.max_connections,
           "REST connections, of which idle ones give way, and gRPC calls.")
      .range(1, 1e5);
  flags
      .add("request_timeout", l.request_timeout,
           "Seconds that a client has to send a request, or to take the reply.")
      .range(0.01, 1e6);
  flags.add("idle_timeout", l.idle_timeout, "Seconds until an idle connection is closed.").range(0.01, 1e6);
}

void follow_vertex_ai(Flags& flags, serve::Options& options) {
  for (const auto& [variable, flag] : {std::pair("AIP_HTTP_PORT", "rest_api_port"),
                                       {"AIP_GRPC_PORT", "port"},
                                       {"AIP_STORAGE_URI", "model_base_path"},
                                       {"AIP_MODEL_NAME", "model_name"}}) {
    if (!flags[flag].given() && !environment(variable).empty()) flags.give(flag, environment(variable));
  }
  options.health_route = environment("AIP_HEALTH_ROUTE");
  options.predict_route = environment("AIP_PREDICT_ROUTE");
  if (!options.predict_route.empty() && !flags["host"].given())
    notice("Vertex AI reaches a container only with --host 0.0.0.0.");
}

std::string read_token(const std::string& path) {
  std::string token(trim(decode_text(read_file(path, 4096), path)));
  if (token.empty() || !std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; }))
    fail("{}: must hold one token of printable ASCII with no spaces, such as `openssl rand -hex 32` gives",
         path);
  return token;
}

bool is_loopback(const std::string& host) {
  in_addr address = {};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  return host == "::1" || host == "localhost";
}

void require_tls_for_token(const serve::Options& options) {
  if (is_loopback(options.host) || !options.tls_key_file.empty()) return;
  const bool rest_is_plain = options.rest_api_port != 0;
  const bool grpc_is_plain = options.port != 0 && !options.grpc.tls;
  if (!rest_is_plain && !grpc_is_plain) return;
  fail_usage(
      "--token_file on {} without TLS lets anyone on the network read the token; give "
      "--tls_certificate_file and --tls_key_file, or --allow_token_without_tls if the network is private or "
      "a proxy ends TLS",
      options.host);
}

void validate_options(Flags& flags, serve::Options& options) {
  if (options.model_base_path.empty() && options.model_dir.empty() && options.model_config_file.empty())
    fail_usage("give a run as --model_dir, or the --export_dir of `resnet export` as --model_base_path");
  if (!options.model_base_path.empty() && !options.model_dir.empty())
    fail_usage("--model_dir and --model_base_path both name a model; give one");
  for (const char* name : {"model_base_path", "model_dir", "model_name"}) {
    if (!options.model_config_file.empty() && flags[name].given())
      notice("--{} has no effect: --model_config_file lists the models.", name);
  }
  if (options.model_name.empty() || options.host.empty())
    fail_usage("--model_name and --host cannot be empty");
  if (options.tls_key_file.empty() != options.tls_certificate_file.empty())
    fail_usage("give both --tls_certificate_file and --tls_key_file");
  const bool has_socket = !options.grpc.socket_path.empty();
  if (!serve::kBuiltWithGrpc && (options.port != 0 || has_socket)) {
    constexpr const char* kAbsent = "this build has no gRPC; install libgrpc++-dev, and build again";
    if (has_socket) fail("--grpc_socket_path: {}", kAbsent);
    if (flags["port"].given()) fail("--port: {}", kAbsent);
    notice("Only REST is served: {}.", kAbsent);
    options.port = 0;
  }
  if (options.port == options.rest_api_port && !(options.port == 0 && has_socket))
    fail_usage("--port and --rest_api_port must differ, and at most one be 0");
}

void announce(const serve::Options& options, const std::string& model_name) {
  const bool tls = !options.tls_key_file.empty();
  const bool knows_clients =
      options.rest_api_port == 0 && options.grpc.tls && options.grpc.tls->verifies_clients;
  if (!is_loopback(options.host) && options.token.empty() && !knows_clients)
    notice("Anyone who reaches {} may use the model; see --token_file.", options.host);
  if (options.port != 0) notice("gRPC is at {}.", options.address(options.port));
  if (!options.grpc.socket_path.empty()) notice("gRPC is at unix:{}.", options.grpc.socket_path);
  if (options.rest_api_port == 0) return;
  const std::string url = (tls ? "https://" : "http://") + options.address(options.rest_api_port);
  notice("REST is at {0}, with a page to drop photos on at {0}/. Try:", url);
  notice("  curl {}--data-binary @photo.jpg '{}{}'",
         options.token.empty() ? "" : "-H \"Authorization: Bearer $TOKEN\" ", url,
         serve::predict_path(model_name));
}

}  // namespace

int run_serve(Invocation& invocation) {
  Flags& flags = invocation.flags;
  serve::Options options = {.release = std::string(version())};
  TokenFlags token;
  DeviceConfig config;
  DeviceFlags device;
  ServingFlags tensorflow;
  add_server_flags(flags, options, token);
  add_limit_flags(flags, options.limits);
  add_device_settings(flags, config);
  device.add_to(flags);
  tensorflow.add_to(flags, options);
  flags.parse();
  if (tensorflow.wants_version()) {
    print_line(describe_release());
    return 0;
  }
  follow_vertex_ai(flags, options);
  tensorflow.apply(flags, options, config);
  validate_options(flags, options);
  device.apply(config);
  options.device = device_options(config, invocation.host());
  if (!token.file.empty()) {
    if (!token.allowed_without_tls) require_tls_for_token(options);
    options.token = read_token(token.file);
  }

  Signals signals;
  const auto ready = [&](const std::string& model_name) {
    signals.defer();
    announce(options, model_name);
  };
  serve::run_server(options, ready, [&] { return signals.received(); });
  return 0;
}

}  // namespace resnet
