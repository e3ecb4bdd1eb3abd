#include "data/sources/hold_out.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_set>

#include "core/error.h"
#include "core/notice.h"
#include "data/leaks.h"
#include "data/public_record.h"
#include "io/sha256.h"

namespace resnet {
namespace {

std::vector<bool> draw_hold_out(const std::vector<uint64_t>& keys, const std::vector<uint64_t>& side_keys,
                                double fraction, const std::vector<TrainedImages>& earlier) {
  const std::vector<bool> trained = trained_earlier(keys, earlier);
  std::vector<bool> held(keys.size());
  int64_t withheld = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const bool is_drawn = keys[i] != 0 && falls_in_hold_out(side_keys[i], fraction);
    held[i] = is_drawn && !trained[i];
    if (is_drawn && trained[i]) ++withheld;
  }
  if (withheld > 0)
    notice("{} images stay out of the hold-out, since the pretrained weights were trained on them", withheld);
  return held;
}

/// Images that are no files go by their place.
std::vector<uint64_t> keys_or_places(const DataSplit& split) {
  if (!split.keys.empty()) return split.keys;
  std::vector<uint64_t> places(split.size());
  std::iota(places.begin(), places.end(), 1);
  return places;
}

void spare_last_of_each_class(const DataSplit& train, std::vector<bool>& held) {
  std::set<int32_t> trained_classes;
  for (int64_t i = 0; i < train.size(); ++i) {
    if (!held[i]) trained_classes.insert(train.classes_of(i).begin(), train.classes_of(i).end());
  }
  const auto is_trained = [&](int32_t label) { return trained_classes.contains(label); };
  for (int64_t i = 0; i < train.size(); ++i)
    held[i] = held[i] && std::ranges::all_of(train.classes_of(i), is_trained);
}

void keep_groups_whole(const std::vector<uint64_t>& side_keys, std::vector<bool>& held) {
  std::unordered_set<uint64_t> trained;
  for (size_t i = 0; i < held.size(); ++i) {
    if (!held[i]) trained.insert(side_keys[i]);
  }
  for (size_t i = 0; i < held.size(); ++i) held[i] = !trained.contains(side_keys[i]);
}

DataSplit side_of(const DataSplit& whole, const std::vector<bool>& held, Split side) {
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < whole.size(); ++i) {
    if (held[i] == (side == Split::Validation)) indices.push_back(i);
  }
  DataSplit part = subset(whole, indices);
  part.role = side;
  if (part.keys.empty())
    part.fingerprint = sha256(whole.fingerprint + part.fingerprint).substr(0, whole.fingerprint.size());
  return part;
}

/// An export cannot know its training images again, so the user must say which images are fair to score.
void require_stated_hold_out(std::optional<double> fraction, double held_out, const std::string& origin) {
  if (fraction && *fraction <= held_out) return;
  fail(
      "{}: has no validation split, and an export does not list the images that it was trained on, so these "
      "may be among them; give its run as --model_dir, or pass --validation_fraction 0 if all are new to "
      "it{}",
      origin,
      held_out > 0 ? fmt::format(", or --validation_fraction {} for those that its run held out", held_out)
                   : "");
}

}  // namespace

bool hold_out_instead(const DataRequest& request, double fraction, Contents& contents) {
  Dataset& data = contents.dataset;
  const std::vector<uint64_t> keys = keys_or_places(data.train);
  const std::vector<uint64_t>& side_keys = data.train.groups.empty() ? keys : data.train.groups;
  std::vector<bool> trained = trained_earlier(data.train.keys, request.earlier);
  trained.resize(keys.size());
  // A copy of a test image would let that image take part in choices.
  const std::set<uint64_t> spared(data.validation.keys.begin(), data.validation.keys.end());
  while (fraction > 0 && fraction < 1) {
    std::vector<bool> held(keys.size());
    for (size_t i = 0; i < keys.size(); ++i)
      held[i] = keys[i] != 0 && !trained[i] && !spared.contains(keys[i]) &&
                falls_in_hold_out(side_keys[i], fraction);
    spare_last_of_each_class(data.train, held);
    keep_groups_whole(side_keys, held);
    if (std::ranges::count(held, true) == 0) {
      fraction *= 2;
      continue;
    }
    data.validation = side_of(data.train, held, Split::Validation);
    data.train = side_of(data.train, held, Split::Train);
    contents.provenance.validation_fraction = fraction;
    notice("{}: {} of its {} training images are held out for validation (--validation_fraction {})",
           contents.origin, data.validation.size(), keys.size(), fraction);
    return true;
  }
  return false;
}

std::vector<bool> hold_out_for_training(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        Contents& contents) {
  const double fraction = request.options.config.validation_fraction.value_or(kDefaultHoldOut);
  contents.provenance.validation_fraction = fraction;
  std::vector<bool> held = draw_hold_out(keys, keys, fraction, request.earlier);
  if (fraction > 0)
    notice("{}: has no validation split, so {} of its {} images are held out (--validation_fraction {})",
           contents.origin, std::count(held.begin(), held.end(), true), keys.size(), fraction);
  return held;
}

std::vector<bool> choose_for_evaluation(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        const std::vector<uint64_t>& side_keys, const std::string& origin) {
  const Provenance trained_on = request.trained_on.value_or(Provenance{});
  if (are_withheld(trained_on.trained))
    require_stated_hold_out(request.options.config.validation_fraction, trained_on.trained.held_out, origin);
  const std::span<const uint64_t> sample = trained_on.trained.sample();
  std::set<uint64_t> seen;
  for (const uint64_t key : keys) {
    if (std::ranges::binary_search(sample, key)) seen.insert(key);
  }
  const bool is_training_data = seen.size() > sample.size() / 2;
  const double fraction = request.options.config.validation_fraction.value_or(
      is_training_data ? trained_on.validation_fraction : 0);
  std::vector<bool> chosen(keys.size(), true);
  if (fraction == 0) return chosen;
  chosen = draw_hold_out(keys, side_keys, fraction, request.earlier);
  const int64_t count = std::count(chosen.begin(), chosen.end(), true);
  if (count == 0)
    fail("{}: none of its {} images falls in the hold-out of {}; score other images", origin, keys.size(),
         fraction);
  notice(
      "{}: scoring the {} of its {} images that are held out from training (--split train scores the others)",
      origin, count, keys.size());
  return chosen;
}

}  // namespace resnet
