#include "data/leaks.h"

#include <algorithm>
#include <unordered_map>

#include "core/notice.h"

namespace resnet {
namespace {

void report_shared(const DataSplit& split, Split which, const DataSplit& other, Split other_name) {
  std::unordered_map<uint64_t, int64_t> places;
  for (int64_t i = 0; i < std::ssize(split.keys); ++i) places.emplace(split.keys[i], i);
  places.erase(0);
  int64_t shared = 0;
  std::string example;
  for (int64_t i = 0; i < std::ssize(other.keys); ++i) {
    const auto found = places.find(other.keys[i]);
    if (found == places.end()) continue;
    if (++shared == 1)
      example = fmt::format("{} is the same file as {}", split.name(found->second), other.name(i));
    places.erase(found);
  }
  if (shared == 0) return;
  warn(
      "{} of the {} {} images are also in the {} split, which flatters their score: {}. `resnet check` lists "
      "them all",
      shared, split.size(), name_of(which), name_of(other_name), example);
}

/// Whether a run of which only some keys are known was trained on a good part of `keys`.
bool look_like_images_of(const std::vector<uint64_t>& keys, const TrainedImages& run) {
  // A stray copy or two among many must not condemn the rest.
  constexpr int64_t kCoveredForEachTrained = 20;
  const int64_t covered =
      std::ranges::count_if(keys, [&](uint64_t key) { return key != 0 && run.covers(key); });
  const int64_t trained = std::ranges::count_if(keys, [&](uint64_t key) { return run.has(key); });
  return trained > 0 && trained * kCoveredForEachTrained >= covered;
}

void report_possibly_trained(const DataSplit& split, const TrainedImages& stage) {
  const int64_t in_doubt = std::ranges::count_if(split.keys, [&](uint64_t key) {
    return key != 0 && !stage.covers(key) && !falls_in_hold_out(key, stage.held_out);
  });
  if (in_doubt == 0) return;
  notice(
      "The model lists only {} of its training images, so it may have been trained on {} of these {}. Trust "
      "the "
      "score only if you know that they are new to it.",
      stage.keys.size(), in_doubt, split.size());
}

}  // namespace

void report_shared_files(const Dataset& dataset) {
  report_shared(dataset.validation, Split::Validation, dataset.train, Split::Train);
  report_shared(dataset.test, Split::Test, dataset.train, Split::Train);
  report_shared(dataset.test, Split::Test, dataset.validation, Split::Validation);
}

std::vector<bool> trained_earlier(const std::vector<uint64_t>& keys, const std::vector<TrainedImages>& runs) {
  std::vector<bool> trained(keys.size());
  for (const TrainedImages& run : runs) {
    const bool is_same_data = !run.complete && look_like_images_of(keys, run);
    for (size_t i = 0; i < keys.size(); ++i) {
      const uint64_t key = keys[i];
      const bool is_presumed = is_same_data && !run.covers(key) && !falls_in_hold_out(key, run.held_out);
      if (run.has(key) || is_presumed) trained[i] = true;
    }
  }
  return trained;
}

DataSplit without_trained(const DataSplit& split, Split which, const std::vector<TrainedImages>& runs) {
  const std::vector<bool> trained = trained_earlier(split.keys, runs);
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(trained); ++i) {
    if (!trained[i]) kept.push_back(i);
  }
  if (kept.size() == trained.size()) return split;
  notice("{} of the {} {} images are left out, since the pretrained weights were trained on them",
         trained.size() - kept.size(), split.size(), name_of(which));
  return subset(split, kept);
}

void report_trained(const DataSplit& split, const Provenance& model) {
  std::vector<TrainedImages> runs = model.earlier;
  for (const TrainedImages& stage : model.own_stages()) {
    if (stage.is_small_sample()) report_possibly_trained(split, stage);
    runs.push_back(stage);
  }
  const auto is_trained = [&](uint64_t key) {
    return std::ranges::any_of(runs, [&](const TrainedImages& run) { return run.has(key); });
  };
  const auto first = std::ranges::find_if(split.keys, is_trained);
  if (first == split.keys.end()) return;
  notice(
      "The model was trained on {}{} of these {} images, such as {}, so their score will flatter the model.",
      std::ranges::all_of(runs, &TrainedImages::complete) ? "" : "at least ",
      std::ranges::count_if(split.keys, is_trained), split.size(), split.name(first - split.keys.begin()));
}

}  // namespace resnet
