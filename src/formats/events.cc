#include "formats/events.h"

#include <fmt/core.h>

#include <chrono>

#include "core/notice.h"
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

// The curves are no reason to end a run.
void upload_events(const std::string& path, const std::string& content) {
  try {
    write_file(path, content);
  } catch (const Error& error) {
    notice("TensorBoard's events were not stored: {}.", error.what());
  }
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
  append(frame_record(version.SerializeAsString()) + frame_record(start.SerializeAsString()));
}

EventWriter::~EventWriter() {
  if (upload_.valid()) upload_.wait();
  if (is_remote(path_)) upload_events(path_, remote_content_);
}

void EventWriter::append(const std::string& records) {
  if (!is_remote(path_)) return append_file(path_, records);
  remote_content_ += records;
  const bool busy = upload_.valid() && upload_.wait_for(Seconds(0)) != std::future_status::ready;
  if (busy || seconds_since(uploaded_at_) < 30) return;
  uploaded_at_ = Clock::now();
  upload_ = std::async(std::launch::async, in_current_context(upload_events), path_, remote_content_);
}

void EventWriter::write_scalars(int64_t step, const std::vector<std::pair<std::string, double>>& values) {
  proto::Event event = event_at(step);
  for (const auto& [tag, value] : values) {
    proto::Event::Summary::Scalar& scalar = *event.mutable_summary()->add_value();
    scalar.set_tag(tag);
    scalar.set_simple_value(static_cast<float>(value));
  }
  append(frame_record(event.SerializeAsString()));
}

bool EventWriter::owns(std::string_view file_name) {
  return file_name.starts_with(kEventFilePrefix) && file_name.ends_with(kEventFileSuffix);
}

}  // namespace resnet
