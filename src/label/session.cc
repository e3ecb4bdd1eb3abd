#include "label/session.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "core/notice.h"
#include "label/site.h"
#include "serve/http/http_server.h"

namespace resnet::label {
namespace {

void announce(const Workbench& bench) {
  notice("{} images, of which {} have labels, in {} classes.", bench.labels.marks().size(),
         std::ranges::count(bench.labels.marks(), LabelStatus::Confirmed, &Mark::status),
         bench.labels.classes().size());
}

}  // namespace

std::optional<std::string> serve_page(const Config& config, int port, const Host& host,
                                      const std::function<void(const std::string& address)>& ready) {
  constexpr int64_t kMostConnections = 64, kMostBodyBytes = 4 << 20;
  constexpr std::chrono::milliseconds kPollingPeriod(50);
  const Monitor monitor(host);
  const Monitor unseen({.stop_requested = host.stop_requested});
  const ContextScope scope(monitor.context(config.cache_dir));
  SheetFile sheet(sheet_path(config));
  try {
    Workbench bench(config, host, monitor, unseen);
    announce(bench);
    Actions actions(bench, sheet);
    Site site(actions, bench.feed);
    const serve::Options options = {
        .rest_api_port = port,
        .limits = {.max_body_bytes = kMostBodyBytes, .max_connections = kMostConnections}};
    const serve::HttpServer server(options, site, 2 * kMostConnections, "port");
    ready(fmt::format("http://{}{}", options.address(server.port()), site.root()));
    bench.feed.compute(monitor);
    for (;; std::this_thread::sleep_for(kPollingPeriod)) monitor.poll();
  } catch (const Interrupted&) {
    return is_file(sheet.path()) ? std::optional(sheet.path()) : std::nullopt;
  }
}

OrderedJson next_to_label(const Config& config, int64_t count, const Host& host) {
  const Monitor monitor(host);
  const ContextScope scope(monitor.context(config.cache_dir));
  Workbench bench(config, host, monitor, monitor);
  announce(bench);
  bench.feed.compute(monitor);
  for (const auto& [image, cause] : bench.feed.unreadable())
    warn("{}: is left out: {}", bench.collection.images[image].path, cause);
  bench.advisor.learn_from(bench.labels);

  const Guesses& guesses = bench.advisor.guesses();
  OrderedJson files = OrderedJson::array(), answers = OrderedJson::array();
  for (const int64_t image : bench.advisor.next(count)) {
    files.push_back(bench.collection.images[image].path);
    answers.push_back(guesses.has(image) ? OrderedJson(bench.labels.names_of(guesses.classes[image]))
                                         : nullptr);
  }
  return {{"files", files},
          {"guesses", answers},
          {"uses_names", bench.advisor.uses_names()},
          {"score", score_json(bench.advisor.score())},
          {"fair_score", score_json(bench.advisor.fair_score())}};
}

}  // namespace resnet::label
