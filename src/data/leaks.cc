#include "data/leaks.h"

#include <algorithm>
#include <unordered_map>

#include "core/function_ref.h"
#include "core/notice.h"

namespace resnet {
namespace {

/// For each image of `split`, the place of the same file in `other`.
std::vector<std::optional<int64_t>> twins_in(const DataSplit& other, const DataSplit& split) {
  std::unordered_map<uint64_t, std::optional<int64_t>> places;
  for (const uint64_t key : split.keys) places.try_emplace(key);
  for (int64_t i = std::ssize(other.keys) - 1; i >= 0; --i) {
    const auto found = places.find(other.keys[i]);
    if (found != places.end() && other.keys[i] != 0) found->second = i;
  }
  std::vector<std::optional<int64_t>> twins;
  twins.reserve(split.keys.size());
  for (const uint64_t key : split.keys) twins.push_back(places.at(key));
  return twins;
}

/// `reason` is given the first image that goes.
void leave_out(DataSplit& split, const std::vector<bool>& goes,
               FunctionRef<std::string(int64_t first)> reason) {
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(goes); ++i) {
    if (!goes[i]) kept.push_back(i);
  }
  const int64_t count = std::ssize(goes) - std::ssize(kept);
  if (count == 0) return;
  const int64_t first = std::find(goes.begin(), goes.end(), true) - goes.begin();
  notice("{} of the {} {} images are left out, since {}", count, split.size(), name_of(split.role),
         reason(first));
  DataSplit rest = subset(split, kept);
  rest.role = split.role;
  rest.leaked = split.leaked + count;
  split = std::move(rest);
}

void leave_out_twins(DataSplit& split, const DataSplit& other) {
  const std::vector<std::optional<int64_t>> twins = twins_in(other, split);
  std::vector<bool> has_twin(twins.size());
  for (size_t i = 0; i < twins.size(); ++i) has_twin[i] = twins[i].has_value();
  leave_out(split, has_twin, [&](int64_t first) {
    return fmt::format(
        "they are also in the {} split: {} is the same file as {}. `resnet check` lists them all",
        name_of(other.role), split.name(first), other.name(twins[first].value()));
  });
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
      "the score only if you know that they are new to it.",
      stage.keys.size(), in_doubt, split.size());
}

}  // namespace

std::vector<uint64_t> copied_from_training(const Dataset& dataset) {
  std::vector<uint64_t> keys;
  for (const DataSplit* split : {&dataset.validation, &dataset.test}) {
    for (const std::optional<int64_t> twin : twins_in(dataset.train, *split)) {
      if (twin) keys.push_back(dataset.train.keys[*twin]);
    }
  }
  return keys;
}

void leave_out_copies(Dataset& dataset) {
  leave_out_twins(dataset.validation, dataset.train);
  leave_out_twins(dataset.test, dataset.train);
}

void leave_out_shared(DataSplit& test, const DataSplit& validation) {
  const std::vector<std::optional<int64_t>> twins = twins_in(validation, test);
  test.helped_choose |= !twins.empty() && std::ranges::count(twins, std::optional<int64_t>()) == 0;
  if (!test.helped_choose) leave_out_twins(test, validation);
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

void leave_out_pretraining(DataSplit& split, const std::vector<TrainedImages>& runs) {
  leave_out(split, trained_earlier(split.keys, runs),
            [](int64_t /*first*/) { return std::string("the pretrained weights were trained on them"); });
}

void leave_out_trained(DataSplit& split, const std::vector<TrainedImages>& stages, bool is_own_data) {
  std::vector<TrainedImages> lists = stages;
  for (TrainedImages& list : lists) list.complete |= is_own_data;
  leave_out(split, trained_earlier(split.keys, lists), [&](int64_t first) {
    return fmt::format("the model was trained on them, such as {}", split.name(first));
  });
  for (const TrainedImages& stage : stages) {
    if (stage.is_small_sample()) report_possibly_trained(split, stage);
  }
}

}  // namespace resnet
