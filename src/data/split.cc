#include "data/split.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "data/provenance.h"
#include "image/transforms/view.h"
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

class ConcatenatedSource : public Source {
 public:
  explicit ConcatenatedSource(std::vector<DataSplit> parts) : parts_(std::move(parts)) {}

  Example read(int64_t index) const override {
    const auto [source, place] = locate(index);
    return source->read(place);
  }

  std::string name(int64_t index) const override {
    const auto [source, place] = locate(index);
    return source->name(place);
  }

 private:
  std::pair<const Source*, int64_t> locate(int64_t index) const {
    auto part = parts_.begin();
    for (; index >= part->size(); ++part) index -= part->size();
    return {part->source.get(), index};
  }

  std::vector<DataSplit> parts_;
};

}  // namespace

Example Source::read_patiently(int64_t index) const {
  for (const int pause_ms : {50, 200, 800}) {
    try {
      return read(index);
    } catch (const IoError&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    } catch (const OutOfResources&) {  // other threads may be about to close their files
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

int32_t add_label_set(LabelSets& sets, std::vector<int32_t> classes) {
  std::ranges::sort(classes);
  classes.erase(std::ranges::unique(classes).begin(), classes.end());
  sets.push_back(std::move(classes));
  return static_cast<int32_t>(sets.size() - 1);
}

std::span<const int32_t> DataSplit::classes_of(int64_t index) const {
  const int32_t& label = labels[index];
  if (label < 0) return {};
  return label_sets ? std::span((*label_sets)[label]) : std::span(&label, 1);
}

std::string fingerprint_of(const DataSplit& split, std::span<const uint64_t> keys) {
  if (!split.label_sets) return split_fingerprint(split.labels, keys);
  constexpr int32_t kEndOfSet = -1;
  std::vector<int32_t> labels;
  for (int64_t index = 0; index < split.size(); ++index) {
    std::ranges::copy(split.classes_of(index), std::back_inserter(labels));
    labels.push_back(kEndOfSet);
  }
  return split_fingerprint(labels, keys);
}

std::string unordered_fingerprint(const DataSplit& split) {
  if (split.keys.empty()) return split.fingerprint;
  std::vector<uint64_t> keys = split.keys;
  for (int64_t index = 0; index < split.size(); ++index) {
    for (const int32_t label : split.classes_of(index)) keys[index] = mix_bits(keys[index] + 1 + label);
  }
  std::ranges::sort(keys);
  return split_fingerprint({}, keys);
}

DataSplit subset(const DataSplit& split, const std::vector<int64_t>& indices) {
  DataSplit part = {.source = std::make_shared<SubsetSource>(split.source, indices),
                    .remote_bytes = split.remote_bytes,
                    .label_sets = split.label_sets};
  for (const int64_t index : indices) {
    part.labels.push_back(split.labels.at(index));
    if (!split.keys.empty()) part.keys.push_back(split.keys.at(index));
  }
  part.fingerprint = fingerprint_of(part, part.keys);
  return part;
}

DataSplit concatenation(const std::vector<DataSplit>& parts) {
  DataSplit all = {.source = std::make_shared<ConcatenatedSource>(parts)};
  const bool several =
      std::ranges::any_of(parts, [](const DataSplit& part) { return part.label_sets != nullptr; });
  LabelSets sets;
  for (const DataSplit& part : parts) {
    for (int64_t index = 0; index < part.size(); ++index) {
      const std::span<const int32_t> classes = part.classes_of(index);
      const int32_t label = part.labels[index];
      all.labels.push_back(several && label >= 0 ? add_label_set(sets, {classes.begin(), classes.end()})
                                                 : label);
      all.keys.push_back(part.keys.empty() ? mix_bits(all.keys.size()) : part.keys[index]);
    }
  }
  if (several) all.label_sets = std::make_shared<LabelSets>(std::move(sets));
  all.fingerprint = fingerprint_of(all, all.keys);
  return all;
}

std::vector<int64_t> class_counts(const DataSplit& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int64_t index = 0; index < split.size(); ++index) {
    for (const int32_t label : split.classes_of(index)) ++counts.at(label);
  }
  return counts;
}

std::string thumbnail(const DataSplit& split, int64_t index, int max_side, const PixelRules& rules) {
  const Example example = split.source->read(index);
  return encode_jpeg(
      example.pixels ? shrunk(*example.pixels, max_side) : decode_shrunk(example.file, max_side, rules), 85);
}

}  // namespace resnet
