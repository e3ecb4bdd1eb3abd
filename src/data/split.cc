#include "data/split.h"

#include <chrono>
#include <thread>

#include "core/notice.h"
#include "data/provenance.h"
#include "image/view.h"
#include "io/file.h"

namespace resnet {
namespace {

class SubsetSource : public Source {
 public:
  SubsetSource(std::shared_ptr<const Source> whole, std::vector<int64_t> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}

  Example read(int64_t index) const override { return whole_->read(indices_.at(index)); }
  std::string name(int64_t index) const override { return whole_->name(indices_.at(index)); }
  void prefetch(int64_t index) const override { whole_->prefetch(indices_.at(index)); }

 private:
  std::shared_ptr<const Source> whole_;
  std::vector<int64_t> indices_;
};

}  // namespace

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

std::string_view name_of(Split split) {
  if (split == Split::Train) return "train";
  return split == Split::Validation ? "validation" : "test";
}

DataSplit subset(const DataSplit& split, const std::vector<int64_t>& indices) {
  DataSplit part = {.source = std::make_shared<SubsetSource>(split.source, indices),
                    .remote_bytes = split.remote_bytes};
  for (const int64_t index : indices) {
    part.labels.push_back(split.labels.at(index));
    if (!split.keys.empty()) part.keys.push_back(split.keys.at(index));
  }
  part.fingerprint = split_fingerprint(part.labels, part.keys);
  return part;
}

std::vector<int64_t> class_counts(const DataSplit& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int32_t label : split.labels) {
    if (label >= 0) ++counts.at(label);
  }
  return counts;
}

std::string thumbnail(const DataSplit& split, int64_t index, int max_side, const PixelRules& rules) {
  const Example example = split.source->read(index);
  return encode_jpeg(
      example.pixels ? shrunk(*example.pixels, max_side) : decode_shrunk(example.file, max_side, rules), 85);
}

}  // namespace resnet
