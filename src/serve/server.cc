#include "serve/server.h"

#include <malloc.h>

#include "checkpoint/model_dir.h"
#include "core/notice.h"
#include "io/file.h"
#include "serve/config_files.h"
#include "serve/descriptors.h"
#include "serve/grpc/grpc_server.h"
#include "serve/http/http_server.h"
#include "serve/http/rest.h"

namespace resnet::serve {
namespace {

// By default glibc gives threads heaps of their own and learns to keep large blocks, so a server's memory
// would follow the worst moment of each thread.
void keep_heap_small() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

/// Work that is done every so often, and whose failure is reported once while it stays the same.
class Poll {
 public:
  /// A `period` of 0 means never.
  Poll(double period, std::string_view if_it_fails) : period_(period), if_it_fails_(if_it_fails) {}

  void run_if_due(FunctionRef<void()> work) {
    if (period_ == 0 || Clock::now() < due_) return;
    try {
      work();
      trouble_.clear();
    } catch (const std::exception& error) {
      if (std::exchange(trouble_, error.what()) != error.what()) notice("{}: {}", if_it_fails_, trouble_);
    }
    due_ = deadline_in(period_);
  }

 private:
  const double period_;
  const std::string_view if_it_fails_;
  Deadline due_ = deadline_in(period_);
  std::string trouble_;
};

// As for the other commands, --model_dir may also be an export.
bool serves_a_run(const Options& options) {
  const std::string& path = options.model_dir;
  return !path.empty() && (is_file(path) || model_source(path) == path);
}

ModelConfig model_of_flags(const Options& options) {
  if (!serves_a_run(options))
    return {options.model_name, options.model_dir.empty() ? options.model_base_path : options.model_dir};
  const Checkpoint model = open_checkpoint(options.model_dir);
  return {.name = options.model_name, .base_path = model.path, .step = model.step};
}

/// Gives the repository what the options, or the file that they name, ask for.
class Configuration {
 public:
  Configuration(const Options& options, Repository& repository)
      : options_(options), repository_(repository) {}

  /// Does nothing if that has not changed since it last succeeded.
  void apply() {
    const std::string& path = options_.model_config_file;
    if (path.empty()) return repository_.configure({model_of_flags(options_)});
    if (std::string text = read_config_file(path); text != text_) {
      models_ = parse_model_config(text, path);
      text_ = std::move(text);
      applied_ = false;
    }
    if (!applied_) repository_.configure(models_);
    applied_ = true;
  }

 private:
  const Options& options_;
  Repository& repository_;
  std::optional<std::string> text_;
  std::vector<ModelConfig> models_;
  bool applied_ = false;
};

void follow_files(const Options& options, Configuration& configuration, Repository& repository,
                  FunctionRef<bool()> stopping) {
  Poll config_file(options.model_config_file.empty() ? 0 : options.model_config_file_poll_wait_seconds,
                   "The configuration stays as it was");
  Poll base_paths(serves_a_run(options) ? 0 : options.file_system_poll_wait_seconds,
                  "Cannot look for new versions");
  while (!stopping()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    repository.free_unused();
    config_file.run_if_due([&] { configuration.apply(); });
    base_paths.run_if_due([&] { repository.refresh(); });
  }
}

}  // namespace

void run_server(const Options& options, FunctionRef<void(const std::string& model_name)> ready,
                FunctionRef<bool()> stopping) {
  keep_heap_small();
  const DescriptorShares descriptors = share_descriptors(options);
  Service service(options);
  RestApi rest(service);
  // The ports open first, since a platform may give up on one that stays closed while a large model loads.
  std::optional<HttpServer> http;
  if (options.rest_api_port != 0) http.emplace(options, rest, descriptors.rest);
  std::shared_ptr<void> grpc;
  if constexpr (kBuiltWithGrpc) {
    if (options.port != 0 || !options.grpc.socket_path.empty())
      grpc = start_grpc_server(service, descriptors.grpc);
  }

  Configuration configuration(options, service.repository());
  try {
    configuration.apply();
  } catch (const std::exception&) {
    service.end_loading();
    throw;
  }
  service.end_loading();
  ready(service.first_model());

  follow_files(options, configuration, service.repository(), stopping);
  notice("Stopping once the requests in hand are answered.");
  const std::jthread both_at_once([&] { grpc.reset(); });
  http.reset();
}

}  // namespace resnet::serve
