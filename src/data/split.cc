#include "data/split.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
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

/// An example's classes, or the bits of its numbers.
std::vector<int32_t> words_of(const Targets& targets, int64_t example) {
  const std::span<const int32_t> classes = targets.classes(example);
  std::vector<int32_t> words(classes.begin(), classes.end());
  for (const float number : targets.numbers(example)) words.push_back(std::bit_cast<int32_t>(number));
  return words;
}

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

std::string fingerprint_of(const DataSplit& split, std::span<const uint64_t> keys) {
  constexpr int32_t kEndOfTarget = -1;
  const Targets& targets = split.targets;
  std::vector<int32_t> words;
  for (int64_t index = 0; index < split.size(); ++index) {
    std::ranges::copy(words_of(targets, index), std::back_inserter(words));
    const bool is_one_word = targets.kind() == TargetKind::Class && targets.has(index);
    if (!is_one_word) words.push_back(kEndOfTarget);
  }
  return split_fingerprint(words, keys);
}

std::string unordered_fingerprint(const DataSplit& split) {
  if (split.keys.empty()) return split.fingerprint;
  std::vector<uint64_t> keys = split.keys;
  for (int64_t index = 0; index < split.size(); ++index) {
    for (const int32_t word : words_of(split.targets, index)) keys[index] = mix_bits(keys[index] + 1 + word);
  }
  std::ranges::sort(keys);
  return split_fingerprint({}, keys);
}

DataSplit subset(const DataSplit& split, const std::vector<int64_t>& indices) {
  DataSplit part = {.source = std::make_shared<SubsetSource>(split.source, indices),
                    .targets = Targets(split.targets.kind()),
                    .remote_bytes = split.remote_bytes};
  for (const int64_t index : indices) {
    part.targets.add_copy(split.targets, index);
    if (!split.keys.empty()) part.keys.push_back(split.keys.at(index));
    if (!split.groups.empty()) part.groups.push_back(split.groups.at(index));
  }
  part.fingerprint = fingerprint_of(part, part.keys);
  return part;
}

DataSplit concatenation(const std::vector<DataSplit>& parts) {
  // An empty part has the default kind, and single classes fit among sets of them.
  TargetKind kind = TargetKind::Class;
  for (const DataSplit& part : parts) {
    if (part.targets.kind() != TargetKind::Class) kind = part.targets.kind();
  }
  DataSplit all = {.source = std::make_shared<ConcatenatedSource>(parts), .targets = Targets(kind)};
  for (const DataSplit& part : parts) {
    for (int64_t index = 0; index < part.size(); ++index) {
      all.targets.add_copy(part.targets, index);
      all.keys.push_back(part.keys.empty() ? mix_bits(all.keys.size()) : part.keys[index]);
      all.groups.push_back(part.groups.empty() ? all.keys.back() : part.groups[index]);
    }
  }
  all.fingerprint = fingerprint_of(all, all.keys);
  return all;
}

std::vector<int64_t> class_counts(const DataSplit& split, int64_t classes) {
  std::vector<int64_t> counts(classes);
  for (int64_t index = 0; index < split.size(); ++index) {
    for (const int32_t label : split.classes_of(index)) ++counts.at(label);
    const std::span<const float> numbers = split.targets.numbers(index);
    for (size_t column = 0; column < numbers.size(); ++column)
      counts.at(column) += !std::isnan(numbers[column]);
  }
  return counts;
}

std::string thumbnail(const DataSplit& split, int64_t index, int max_side, const PixelRules& rules) {
  const Example example = split.source->read(index);
  return encode_jpeg(
      example.pixels ? shrunk(*example.pixels, max_side) : decode_shrunk(example.file, max_side, rules), 85);
}

}  // namespace resnet
