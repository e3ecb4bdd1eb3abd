#pragma once

#include <cstdint>
#include <future>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/clock.h"

namespace resnet {

/// Writes a new TensorBoard event file in a folder, which it makes if need be. Nothing is buffered, except
/// that Cloud Storage, which cannot append, gets the whole file every half minute, in the background, and at
/// the end.
class EventWriter {
 public:
  /// TensorBoard drops what earlier files in `folder` say about `first_step` and later steps.
  EventWriter(const std::string& folder, int64_t first_step);
  ~EventWriter();
  EventWriter(const EventWriter&) = delete;
  EventWriter& operator=(const EventWriter&) = delete;

  void write_scalars(int64_t step, const std::vector<std::pair<std::string, double>>& values);

  /// True for the name of a file that this class wrote.
  static bool owns(std::string_view file_name);

 private:
  void append(const std::string& records);

  std::string path_;
  std::string remote_content_;
  Clock::time_point uploaded_at_ = Clock::now();
  std::future<void> upload_;
};

}  // namespace resnet
