#include "io/google/backoff.h"

#include <algorithm>
#include <thread>

#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"

namespace resnet::cloud {

double timeout_seconds() {
  const std::string text = environment("RESNET_CLOUD_TIMEOUT", "30");
  const int64_t seconds = parse_integer(text).value_or(0);
  if (seconds < 1 || seconds > 3600)
    fail_usage("RESNET_CLOUD_TIMEOUT takes 1 to 3600 seconds, not '{}'", text);
  return static_cast<double>(seconds);
}

bool Backoff::pause(std::string_view subject, std::string_view cause) {
  const double second = timeout_seconds() / 30;
  if (seconds_since(began_) > 600 * second) return false;
  if (++attempts_ == 4) warn("{}: {}; trying again for up to {:.0f} s", subject, cause, 600 * second);
  std::this_thread::sleep_for(Seconds(second * (1 << std::min(attempts_ - 1, 5)) * random_.uniform(0.5, 1)));
  return true;
}

}  // namespace resnet::cloud
