#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace resnet::serve {

/// The server's counters. Safe from any thread.
class Telemetry {
 public:
  void count_request(std::string_view protocol, int status);
  void count_prediction(double seconds);
  /// `outcome` is the name of a status code.
  void count_outcome(const std::string& model, std::string_view outcome);
  void count_batch(int64_t images);
  void count_load(bool succeeded);

  struct Gauges {
    /// Each model's name with each of its versions. The first is the one that a plain request gets.
    std::vector<std::pair<std::string, int64_t>> versions;
    int64_t queued_images = 0;
  };
  /// In Prometheus's text format.
  std::string text(const Gauges& gauges) const;

 private:
  static constexpr std::array kBucketSeconds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                                0.25,  0.5,    1.0,   2.5,  5.0,   10.0, 30.0};

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, int64_t> requests_;
  std::map<std::pair<std::string, std::string_view>, int64_t> outcomes_;
  std::array<int64_t, kBucketSeconds.size()> buckets_ = {};
  int64_t predictions_ = 0, batches_ = 0, images_ = 0, loads_ = 0, failed_loads_ = 0;
  double seconds_ = 0;
};

}  // namespace resnet::serve
