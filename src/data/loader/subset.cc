#include "data/loader/subset.h"

#include <algorithm>

#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"

namespace resnet {

namespace {

/// For each example, its rarest class; `classes` if it has none, and -1 if it is damaged.
std::vector<int64_t> strata_of(const DataSplit& split, int64_t classes) {
  const std::vector<int64_t> counts = class_counts(split, classes);
  std::vector<int64_t> strata(split.size(), -1);
  for (int64_t index = 0; index < split.size(); ++index) {
    if (!split.targets.has(index)) continue;
    const std::span<const int32_t> own = split.classes_of(index);
    strata[index] =
        own.empty() ? classes : std::ranges::min(own, {}, [&](int32_t label) { return counts[label]; });
  }
  return strata;
}

}  // namespace

// Selection sampling: an example is taken with the chance of those still needed among those still left.
DataSplit stratified_sample(const DataSplit& split, int64_t wanted, int64_t classes, uint64_t seed) {
  if (split.size() <= wanted) return split;
  const std::vector<int64_t> strata = strata_of(split, classes);
  std::vector<int64_t> left(classes + 1);
  for (const int64_t stratum : strata) {
    if (stratum >= 0) ++left[stratum];
  }
  std::vector<int64_t> needed;
  needed.reserve(left.size());
  for (const int64_t count : left) needed.push_back(ceil_div(count * wanted, split.size()));
  Random random({hash_name("classifier sample"), seed});
  std::vector<int64_t> chosen;
  for (int64_t index = 0; index < split.size(); ++index) {
    const int64_t stratum = strata[index];
    if (stratum < 0) continue;
    const bool taken = random.below(left[stratum]) < needed[stratum];
    --left[stratum];
    if (!taken) continue;
    --needed[stratum];
    chosen.push_back(index);
  }
  DataSplit sample = subset(split, chosen);
  sample.fingerprint = fmt::format("{} sample {}", split.fingerprint, seed);
  return sample;
}

bool any_is_decodable(const DataSplit& split, const Preprocessing& preprocessing) {
  Loader loader(split, {.preprocessing = preprocessing, .batch_size = 1, .threads = 1});
  while (const std::optional<Batch> batch = loader.next()) {
    if (batch->indices[0] != Batch::kNoExample) return true;
  }
  return false;
}

void require_enough_usable(const DataSplit& split, const std::vector<int64_t>& usable,
                           const std::vector<std::string>& classes, double max_bad_fraction) {
  constexpr int64_t kLeastToStop = 10;
  const int64_t unusable = split.size() - std::ssize(usable);
  if (unusable == 0) return;
  const double allowed = max_bad_fraction * static_cast<double>(split.size());
  if (usable.empty() || (unusable >= kLeastToStop && static_cast<double>(unusable) > allowed)) {
    fail(
        "{} of {} training images cannot be used; `resnet check` lists them, and --max_bad_fraction allows "
        "more",
        unusable, split.size());
  }
  const std::vector<int64_t> listed = class_counts(split, std::ssize(classes));
  const std::vector<int64_t> left = class_counts(subset(split, usable), std::ssize(classes));
  for (size_t label = 0; label < classes.size(); ++label) {
    if (listed[label] > 0 && left[label] == 0)
      fail("the class '{}' has no usable image; `resnet check` lists what is wrong", classes[label]);
  }
}

}  // namespace resnet
