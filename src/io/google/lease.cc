#include "io/google/lease.h"

#include "core/notice.h"
#include "io/file.h"
#include "io/google/backoff.h"

namespace resnet::cloud {
namespace {

// Cloud Storage allows one write a second to a name, which the default is well within.
Seconds renewal_period() { return Seconds(timeout_seconds() / 6); }

// Each text differs, so that its checksum tells one renewal from another.
std::string lease_text(const std::string& holder) {
  return fmt::format("{}\n{}\n", holder, Clock::now().time_since_epoch().count());
}

}  // namespace

std::unique_ptr<Lease> Lease::try_acquire(const std::string& path, const std::string& holder) {
  std::optional<Object> other = find_object(path);
  if (other)
    notice("{}: waiting up to {:.0f} s to see whether its holder is alive.", path, timeout_seconds());
  for (const Clock::time_point began = Clock::now(); other && seconds_since(began) < timeout_seconds();) {
    std::this_thread::sleep_for(renewal_period() / 2);
    const int64_t generation = other->generation;
    other = find_object(path);
    if (other && other->generation != generation) return nullptr;
  }
  const std::optional<Object> held = upload_object(path, lease_text(holder), other ? other->generation : 0);
  return held ? std::make_unique<Lease>(*held, holder) : nullptr;
}

Lease::Lease(Object held, std::string holder)
    : holder_(std::move(holder)),
      held_(std::move(held)),
      renewer_(in_current_context([this] { keep_renewing(); })) {}

Lease::~Lease() {
  {
    const std::scoped_lock lock(mutex_);
    releasing_ = true;
  }
  released_.notify_all();
  renewer_.join();
  try {
    if (held_) remove_object(*held_);
  } catch (const IoError&) {
    return;  // it lapses by itself
  }
}

bool Lease::still_held() {
  const std::scoped_lock lock(mutex_);
  return held_ && find_object(held_->path).value_or(Object()).generation == held_->generation;
}

void Lease::keep_renewing() {
  std::unique_lock lock(mutex_);
  while (!released_.wait_for(lock, renewal_period(), [this] { return releasing_; }) && held_) {
    try {
      held_ = upload_object(held_->path, lease_text(holder_), held_->generation);
    } catch (const IoError& error) {
      warn("{}", error.what());
    }
  }
}

}  // namespace resnet::cloud
