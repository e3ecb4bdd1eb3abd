#include "data/loader/subset.h"

#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"

namespace resnet {

// Selection sampling: an example is taken with the chance of those still needed among those still left.
DataSplit stratified_sample(const DataSplit& split, int64_t wanted, int64_t classes, uint64_t seed) {
  if (split.size() <= wanted) return split;
  std::vector<int64_t> left = class_counts(split, classes);
  std::vector<int64_t> needed;
  needed.reserve(left.size());
  for (const int64_t count : left) needed.push_back(ceil_div(count * wanted, split.size()));
  Random random({hash_name("classifier sample"), seed});
  std::vector<int64_t> chosen;
  for (int64_t index = 0; index < split.size(); ++index) {
    const int32_t label = split.labels[index];
    if (label < 0) continue;
    const bool taken = random.below(left[label]) < needed[label];
    --left[label];
    if (!taken) continue;
    --needed[label];
    chosen.push_back(index);
  }
  DataSplit sample = subset(split, chosen);
  sample.fingerprint = fmt::format("{} sample {}", split.fingerprint, seed);
  return sample;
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
