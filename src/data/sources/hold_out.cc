#include "data/sources/hold_out.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/leaks.h"

namespace resnet {
namespace {

std::vector<bool> draw_hold_out(const std::vector<uint64_t>& keys, double fraction,
                                const std::vector<TrainedImages>& earlier) {
  const std::vector<bool> trained = trained_earlier(keys, earlier);
  std::vector<bool> held(keys.size());
  int64_t withheld = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    const bool is_drawn = keys[i] != 0 && falls_in_hold_out(keys[i], fraction);
    held[i] = is_drawn && !trained[i];
    if (is_drawn && trained[i]) ++withheld;
  }
  if (withheld > 0)
    notice("{} images stay out of the hold-out, since the pretrained weights were trained on them", withheld);
  return held;
}

}  // namespace

std::vector<bool> hold_out_for_training(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        Contents& contents) {
  constexpr double kDefaultFraction = 0.1;
  const double fraction = request.options.config.validation_fraction.value_or(kDefaultFraction);
  contents.provenance.validation_fraction = fraction;
  std::vector<bool> held = draw_hold_out(keys, fraction, request.earlier);
  if (fraction > 0)
    notice("{}: has no validation split, so {} of its {} images are held out (--validation_fraction {})",
           contents.origin, std::count(held.begin(), held.end(), true), keys.size(), fraction);
  return held;
}

std::vector<bool> choose_for_evaluation(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        const std::string& origin) {
  const Provenance trained_on = request.trained_on.value_or(Provenance{});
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
  if (!seen.empty() && fraction > trained_on.validation_fraction)
    notice("{}: the run held out only {}, so this hold-out has images that it was trained on", origin,
           trained_on.validation_fraction);
  chosen = draw_hold_out(keys, fraction, request.earlier);
  const int64_t count = std::count(chosen.begin(), chosen.end(), true);
  if (count == 0)
    fail("{}: none of its {} images falls in the hold-out of {}; score other images", origin, keys.size(),
         fraction);
  notice(
      "{}: scoring the {} of its {} images that are held out from training (--validation_fraction 0 scores "
      "all)",
      origin, count, keys.size());
  return chosen;
}

}  // namespace resnet
