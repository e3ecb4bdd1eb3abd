#include "app/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/environment.h"
#include "core/error.h"
#include "core/machine.h"
#include "io/json.h"

namespace resnet {
namespace {

constexpr size_t kBarCells = 20;
constexpr std::string_view kEraseLine = "\r\033[K";

std::mutex status_mutex;
std::string bar_on_screen;
bool muted = false;

bool on_terminal() {
  static const bool terminal = isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
  return terminal;
}

size_t terminal_width() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Progress is no reason to stop, so a failure to show it is ignored.
void write_status(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void show_bar(std::string line) {
  const std::scoped_lock lock(status_mutex);
  if (line.empty() && bar_on_screen.empty()) return;
  bar_on_screen = std::move(line);
  write_status(fmt::format("{}{}", kEraseLine, bar_on_screen));
}

std::string format_amount(double amount, const std::string& unit) {
  if (unit == "bytes") return format_bytes(static_cast<int64_t>(amount));
  return fmt::format("{:.{}f} {}", amount, amount < 100 && amount != std::floor(amount) ? 1 : 0, unit);
}

}  // namespace

void mute_console() { muted = true; }

void print_line(std::string_view line) {
  if (muted) return;
  const std::scoped_lock lock(status_mutex);
  if (!bar_on_screen.empty()) write_status(std::string(kEraseLine));
  if (std::fwrite(line.data(), 1, line.size(), stdout) != line.size() || std::fputc('\n', stdout) == EOF ||
      std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::strerror(errno));
  }
  write_status(bar_on_screen);
}

void print_json(const OrderedJson& json) { print_line(dump_json(json)); }

void print_status(std::string_view line) {
  const std::scoped_lock lock(status_mutex);
  std::string text(bar_on_screen.empty() ? "" : kEraseLine);
  write_status(text + printable(line) + "\n" + bar_on_screen);
}

void print_notice(Severity severity, std::string_view line) {
  if (!muted || severity == Severity::Warning) print_status(line);
}

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(std::min(seconds, 1e12));
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  if (whole < int64_t{48} * 3600) return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
  return fmt::format("{} days", (whole + 43200) / 86400);
}

ProgressBar::ProgressBar(std::string label, std::string unit, int64_t total, int64_t done)
    : label_(std::move(label)), unit_(std::move(unit)), total_(total), first_(done) {}

ProgressBar::~ProgressBar() { show_bar({}); }

void ProgressBar::update(int64_t done, std::string_view detail) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (muted || now - shown_ < (on_terminal() ? 200ms : 10s)) return;
  shown_ = now;
  const double rate =
      static_cast<double>(done - first_) / std::chrono::duration<double>(now - started_).count();
  const double share =
      total_ > 0 ? std::clamp(static_cast<double>(done) / static_cast<double>(total_), 0.0, 1.0) : 0;
  std::string text = total_ > 0 ? fmt::format("{:3}%", static_cast<int>(100 * share))
                                : format_amount(static_cast<double>(done), unit_);
  text += fmt::format("  {}/s", format_amount(rate < 100 ? rate : std::round(rate), unit_));
  if (total_ > done && rate > 0) {
    text += fmt::format("  {} left", format_duration(static_cast<double>(total_ - done) / rate));
  }
  if (!detail.empty()) text += fmt::format("  {}", detail);
  if (!on_terminal()) return print_status(label_ + " " + text);

  const size_t width = terminal_width() - 1;
  const size_t used = label_.size() + text.size() + 4;
  std::string bar;
  if (total_ > 0 && used + kBarCells / 4 <= width) {
    const size_t cells = std::min(kBarCells, width - used);
    bar = fmt::format("[{:.<{}}] ", std::string(static_cast<size_t>(share * static_cast<double>(cells)), '#'),
                      cells);
  }
  show_bar(printable((label_ + " " + bar + text).substr(0, width)));
}

}  // namespace resnet
