#include "data/split.h"

#include <chrono>
#include <thread>

#include "core/notice.h"
#include "image/view.h"
#include "io/file.h"

namespace resnet {

Example Source::read_patiently(int64_t index) const {
  for (const int pause_ms : {50, 200, 800}) {
    try {
      return read(index);
    } catch (const IoError&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    }
  }
  return read(index);
}

void Source::report_unusable(int64_t index, std::string_view cause) const {
  const std::lock_guard lock(mutex_);
  if (reported_.insert(index).second) warn("skipping {}: {}", name(index), cause);
}

std::vector<int64_t> class_counts(const DataSplit& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int32_t label : split.labels) {
    if (label >= 0) ++counts.at(label);
  }
  return counts;
}

std::string thumbnail(const DataSplit& split, int64_t index, int max_side) {
  const Example example = split.source->read(index);
  return encode_jpeg(
      example.pixels ? shrunk(*example.pixels, max_side) : decode_shrunk(example.file, max_side), 85);
}

}  // namespace resnet
