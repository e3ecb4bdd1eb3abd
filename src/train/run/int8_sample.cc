#include "train/run/int8_sample.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/loader/loader.h"
#include "data/unlabelled.h"
#include "io/sha256.h"

namespace resnet {
namespace {

constexpr int64_t kFewestImages = 20;  // for each of the three uses
constexpr int64_t kMostCalibrationImages = 128, kMostTuningImages = 128, kMostCheckImages = 400;

using Indices = std::vector<int64_t>;

Indices shuffled(int64_t count, uint64_t seed) {
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t index) { return mix_bits(index + 1 + (seed << 32)); });
  return order;
}

// A random order, but the first `count` have a few examples of each label, so that no rare class is missed.
Indices sampling_order(const DataSplit& split, int64_t count) {
  constexpr int64_t kFewOfEachClass = 5;
  Indices order = shuffled(split.size(), /*seed=*/0);
  if (split.targets.kind() == TargetKind::Numbers || split.size() <= count) return order;
  std::vector<bool> is_wanted(split.size());
  std::vector<int64_t> place(split.size());
  std::map<int32_t, int64_t> seen;
  for (int64_t i = 0; i < split.size(); ++i) {
    place[order[i]] = i;
    for (const int32_t label : split.classes_of(order[i])) {
      if (++seen[label] <= kFewOfEachClass) is_wanted[order[i]] = true;
    }
  }
  std::ranges::stable_partition(order, [&](int64_t index) { return is_wanted[index]; });
  std::ranges::sort(std::span(order).first(count), {}, [&](int64_t index) { return place[index]; });
  return order;
}

bool is_blank(const Tensor& image) {
  constexpr double kLeastContrast = 0.5;  // of a level
  const int64_t channels = image.shape().back();
  for (int64_t i = channels; i < image.size(); ++i) {
    if (std::abs(image.at(i) - image.at(i % channels)) > kLeastContrast) return false;
  }
  return true;
}

/// Distinct images that are not blank, as the model sees them.
class Pool {
 public:
  Pool(const Preprocessing& preprocessing, const Monitor& monitor)
      : preprocessing_(preprocessing), monitor_(monitor) {}

  /// Adds up to `count` images, and returns their places.
  Indices draw(const DataSplit& split, int64_t count) {
    constexpr int64_t kMostTriesForEach = 10;
    if (split.empty()) return {};
    Indices order = sampling_order(split, count), places;
    order.resize(std::min(kMostTriesForEach * count, split.size()));
    const DataSplit candidates = subset(split, order);
    const BatchSource batches = single_pass(candidates, {preprocessing_});
    while (std::ssize(places) < count) {
      const std::optional<Batch> batch = batches();
      if (!batch) break;
      monitor_.poll_alone();
      if (batch->indices[0] == Batch::kNoExample || !is_new(batch->images)) continue;
      places.push_back(std::ssize(images_));
      images_.push_back(batch->images.clone());
    }
    return places;
  }

  const std::vector<Tensor>& images() const { return images_; }

 private:
  bool is_new(const Tensor& image) {
    if (is_blank(image)) return false;
    Sha256 hash;
    hash.add(image.bytes());
    return digests_.insert(hash.finish()).second;
  }

  const Preprocessing& preprocessing_;
  const Monitor& monitor_;
  std::vector<Tensor> images_;
  std::set<std::string> digests_;
};

/// The places in the pool of the images for each use.
struct Uses {
  Indices calibration, tuning, check;

  bool are_enough() const { return std::min(std::ssize(calibration), std::ssize(check)) >= kFewestImages; }
};

Indices take_last(Indices& places, int64_t count) {
  Indices taken(places.end() - count, places.end());
  places.resize(places.size() - taken.size());
  return taken;
}

Uses deal(Indices calibration, Indices others) {
  const int64_t third = std::max(std::ssize(others) / 3, kFewestImages);
  Indices tuning = take_last(others, std::min({third, kMostTuningImages, std::ssize(others)}));
  return {std::move(calibration), std::move(tuning), std::move(others)};
}

Uses deal(Indices all) {
  Indices calibration = take_last(all, std::min(std::ssize(all) / 3, kMostCalibrationImages));
  return deal(std::move(calibration), std::move(all));
}

// A model is surer of the images that it was trained on, so it is judged on validation images if there are
// enough.
Uses draw_images(const Dataset& data, Pool& pool) {
  constexpr int64_t kMostOthers = kMostTuningImages + kMostCheckImages;
  if (data.train.size() >= kFewestImages && data.validation.size() >= 3 * kFewestImages) {
    Indices calibration = pool.draw(data.train, kMostCalibrationImages);
    const Uses uses = deal(std::move(calibration), pool.draw(data.validation, kMostOthers));
    if (uses.are_enough()) return uses;
  }
  pool.draw(concatenation({data.train, data.validation}),
            kMostCalibrationImages + kMostOthers - std::ssize(pool.images()));
  Indices all(pool.images().size());
  std::iota(all.begin(), all.end(), 0);
  return deal(std::move(all));
}

template <class T>
std::vector<T> picked(const std::vector<T>& all, const Indices& places) {
  std::vector<T> some;
  for (const int64_t place : places) some.push_back(all[place]);
  return some;
}

// The few images of a rare class may all fall to one use. They are then dealt again.
std::optional<Uses> reaching_classes(Uses uses, const std::vector<AnsweredClasses>& answers, int64_t needed) {
  constexpr uint64_t kMostDeals = 100;
  const auto reach_enough = [&](const Indices& places) {
    return std::ssize(classes_reached(picked(answers, places))) >= needed;
  };
  for (uint64_t seed = 1; seed <= kMostDeals; ++seed) {
    if (reach_enough(uses.calibration) && reach_enough(uses.check)) return uses;
    uses = deal(shuffled(std::ssize(answers), seed));
  }
  return std::nullopt;
}

// The classes that are the answer for fewer than two images, and so cannot be in both uses.
std::vector<std::string> scarce_classes(const CheckpointInfo& model,
                                        const std::vector<AnsweredClasses>& answers) {
  std::vector<int64_t> counts(model.classes.size());
  for (const AnsweredClasses& answer : answers) {
    for (const int32_t index : answer) ++counts[index];
  }
  std::vector<std::string> names;
  for (size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] < 2) names.push_back(model.classes[index]);
  }
  return names;
}

}  // namespace

QuantizationImages sample_for_int8(const DataOptions& options, const CheckpointInfo& model,
                                   const FloatAnswers& answers_for, const Monitor& monitor) {
  const std::string origin = options.data_dir.empty() ? "the data" : options.data_dir;
  Pool pool(model.preprocessing, monitor);
  const Uses drawn = draw_images(open_images(options), pool);
  const std::vector<Tensor>& images = pool.images();
  if (!drawn.are_enough()) {
    fail(
        "{}: has {} usable images that are neither copies nor blank; --int8 needs at least {}, to calibrate "
        "on some and check on others. They need no labels",
        origin, images.size(), 3 * kFewestImages);
  }

  const std::vector<AnsweredClasses> answers = answers_for(images);
  const int64_t needed = classes_to_reach(model);
  const std::optional<Uses> uses = reaching_classes(drawn, answers, needed);
  if (!uses) {
    // Of a thousand classes, any will do.
    const bool needs_most = 2 * needed > std::ssize(model.classes);
    const std::vector<std::string> scarce =
        needs_most ? scarce_classes(model, answers) : std::vector<std::string>();
    fail(
        "{}: its {} images reach too few of the model's classes: --int8 needs {} of the {}, both to "
        "calibrate on and to check on. Give more varied images like those that the model will see{}, or "
        "export without --int8",
        origin, images.size(), needed, model.classes.size(),
        scarce.empty() ? "" : ", among them some of " + quote_some(scarce));
  }
  return {picked(images, uses->calibration), picked(images, uses->tuning), picked(images, uses->check)};
}

}  // namespace resnet
