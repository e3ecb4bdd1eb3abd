#include "core/notice.h"

#include <atomic>
#include <cstdio>
#include <mutex>

namespace resnet {
namespace {

std::mutex notice_mutex;
NoticeHandler notice_handler;
std::atomic<bool> notices_muted = false;

}  // namespace

NoticeHandler set_notice_handler(NoticeHandler handler) {
  const std::lock_guard lock(notice_mutex);
  return std::exchange(notice_handler, std::move(handler));
}

void mute_notices() { notices_muted = true; }

void post_notice(std::string_view line) {
  if (!notices_muted) post_warning(line);
}

void post_warning(std::string_view line) {
  const std::lock_guard lock(notice_mutex);
  if (notice_handler) return notice_handler(line);
  std::fprintf(stderr, "%.*s\n", static_cast<int>(line.size()), line.data());
}

}  // namespace resnet
