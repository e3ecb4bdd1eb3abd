#include "formats/events.h"

#include <fmt/core.h>

#include <chrono>

#include "events.pb.h"
#include "formats/tfrecord.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr std::string_view kEventFilePrefix = "events.out.tfevents.";
constexpr std::string_view kEventFileSuffix = ".resnet";
constexpr int kSessionStart = 1;

int64_t unix_microseconds() {
  using namespace std::chrono;
  return duration_cast<microseconds>(system_clock::now().time_since_epoch()).count();
}

proto::Event event_at(int64_t step) {
  proto::Event event;
  event.set_wall_time(static_cast<double>(unix_microseconds()) / 1e6);
  event.set_step(step);
  return event;
}

}  // namespace

EventWriter::EventWriter(const std::string& folder, int64_t first_step) {
  // TensorBoard reads a folder's files in order of name, also those of two runs begun in one second.
  const int64_t now = unix_microseconds();
  path_ = join_path(folder, fmt::format("{}{:010}.{:06}{}", kEventFilePrefix, now / 1'000'000,
                                        now % 1'000'000, kEventFileSuffix));
  proto::Event version = event_at(0);
  version.set_file_version("brain.Event:2");
  proto::Event start = event_at(first_step);
  start.mutable_session_log()->set_status(kSessionStart);
  make_folders(folder);
  append_file(path_, frame_record(version.SerializeAsString()) + frame_record(start.SerializeAsString()));
}

void EventWriter::write_scalars(int64_t step,
                                const std::vector<std::pair<std::string, double>>& values) const {
  proto::Event event = event_at(step);
  for (const auto& [tag, value] : values) {
    proto::Event::Summary::Scalar& scalar = *event.mutable_summary()->add_value();
    scalar.set_tag(tag);
    scalar.set_simple_value(static_cast<float>(value));
  }
  append_file(path_, frame_record(event.SerializeAsString()));
}

bool EventWriter::owns(std::string_view file_name) {
  return file_name.starts_with(kEventFilePrefix) && file_name.ends_with(kEventFileSuffix);
}

}  // namespace resnet
