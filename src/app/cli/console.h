#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/clock.h"
#include "core/context.h"
#include "core/json.h"
#include "io/text.h"

namespace resnet {

/// Writes a result and a newline to standard output, as it is. Throws Error if that fails.
void print_line(std::string_view line);

/// The same for one line of JSON.
void print_json(const OrderedJson& json);

/// Writes a printable line to standard error, above any progress bar.
void print_status(std::string_view line);
/// The same for a line from the library. A muted console shows only warnings.
void print_notice(Severity severity, std::string_view line);
/// In which notices go to `print_notice`.
inline Context console_context(const std::optional<std::string>& cache_dir = {}) {
  return {print_notice, cache_dir.value_or("")};
}

/// Drops later results and progress, which another rank shows.
void mute_console();

/// Such as "42 s", "3 min 05 s" or "2 h 10 min".
std::string format_duration(double seconds);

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
  std::string label_, unit_;
  int64_t total_, first_;
  Clock::time_point started_ = Clock::now(), shown_ = started_;
};

}  // namespace resnet
