#include "call.h"

#include <utility>

#include "core/error.h"
#include "io/text.h"

namespace resnet::python {

std::vector<std::string> Call::take_messages() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

Call::Progress Call::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Call::on_message(std::string_view line) {
  const std::scoped_lock lock(mutex_);
  messages_.push_back(printable(line));
}

void Call::on_progress(const ProgressReport& report) {
  const std::scoped_lock lock(mutex_);
  progress_ = {printable(report.activity), report.done, report.total, std::string(report.unit),
               report.activity == "Training" ? loss_ : ""};
}

void Call::on_step(const StepReport& step) {
  const std::scoped_lock lock(mutex_);
  loss_ = fmt::format("loss {:.3f}", step.loss);
}

}  // namespace resnet::python
