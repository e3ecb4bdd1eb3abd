#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/text.h"

namespace resnet {

/// Writes a result and a newline to standard output, as it is. Throws Error if that fails.
void print_line(std::string_view line);

/// Writes a printable line to standard error, above any progress bar. Notices come here too.
void print_status(std::string_view line);

/// Such as "42 s", "3 min 05 s" or "2 h 10 min".
std::string format_duration(double seconds);

/// A JSON string. Bytes that are not UTF-8 are read as Windows-1252.
std::string json_string(std::string_view text);
/// The shortest text that reads back as `value`, or null if it is not finite.
std::string json_number(double value);
/// `items` are JSON already.
std::string json_array(const std::vector<std::string>& items);

/// Builds one line of JSON, in the order given.
class JsonObject {
 public:
  JsonObject& text(std::string_view key, std::string_view value) { return raw(key, json_string(value)); }
  JsonObject& number(std::string_view key, double value) { return raw(key, json_number(value)); }
  JsonObject& integer(std::string_view key, int64_t value) { return raw(key, std::to_string(value)); }
  JsonObject& boolean(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }
  /// `json` is JSON already.
  JsonObject& raw(std::string_view key, std::string_view json);
  std::string str() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

/// Progress on standard error with a rate and the time left: a bar on a terminal, and otherwise a plain line
/// every ten seconds. One at a time; `update` may be called often, by one thread at a time.
class ProgressBar {
 public:
  /// `unit` is such as "images", or "bytes" for KiB and MiB. `total` is 0 if unknown. `done` is where it
  /// starts.
  ProgressBar(std::string label, std::string unit, int64_t total, int64_t done = 0);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void update(int64_t done, std::string_view detail = {});

 private:
  using Clock = std::chrono::steady_clock;
  std::string label_, unit_;
  int64_t total_, first_;
  Clock::time_point started_ = Clock::now(), shown_ = started_;
};

}  // namespace resnet
