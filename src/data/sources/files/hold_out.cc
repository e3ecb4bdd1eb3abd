#include "data/sources/files/hold_out.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/leaks.h"

namespace resnet {
namespace {

ImageFiles take_hold_out(ImageFiles& files, double fraction, const std::vector<TrainedImages>& earlier) {
  std::vector<uint64_t> keys;
  for (const ImageFile& file : files) keys.push_back(file.facts.key);
  const std::vector<bool> trained = trained_earlier(keys, earlier);
  ImageFiles kept, hold_out;
  int64_t withheld = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const bool is_drawn = files[i].is_usable() && falls_in_hold_out(keys[i], fraction);
    if (is_drawn && trained[i]) ++withheld;
    (is_drawn && !trained[i] ? hold_out : kept).push_back(std::move(files[i]));
  }
  files = std::move(kept);
  if (withheld > 0)
    notice("{} images stay out of the hold-out, since the pretrained weights were trained on them", withheld);
  return hold_out;
}

}  // namespace

ImageFiles hold_out_for_training(const DataRequest& request, ImageFiles& files, Contents& contents) {
  constexpr double kDefaultFraction = 0.1;
  const double fraction = request.options.validation_fraction.value_or(kDefaultFraction);
  contents.provenance.validation_fraction = fraction;
  const size_t total = files.size();
  ImageFiles hold_out = take_hold_out(files, fraction, request.earlier);
  if (fraction > 0)
    notice("{}: has no validation split, so {} of its {} images are held out (--validation_fraction {})",
           contents.origin, hold_out.size(), total, fraction);
  return hold_out;
}

ImageFiles choose_for_evaluation(const DataRequest& request, ImageFiles files, const std::string& origin) {
  const Provenance trained_on = request.trained_on.value_or(Provenance{});
  std::set<uint64_t> seen;
  for (const ImageFile& file : files) {
    if (std::ranges::binary_search(trained_on.sample, file.facts.key)) seen.insert(file.facts.key);
  }
  const bool is_training_data = seen.size() > trained_on.sample.size() / 2;
  const double fraction =
      request.options.validation_fraction.value_or(is_training_data ? trained_on.validation_fraction : 0);
  if (fraction == 0) return files;
  if (!seen.empty() && fraction > trained_on.validation_fraction)
    notice("{}: the run held out only {}, so this hold-out has images that it was trained on", origin,
           trained_on.validation_fraction);
  const size_t total = files.size();
  ImageFiles hold_out = take_hold_out(files, fraction, request.earlier);
  if (hold_out.empty())
    fail("{}: none of its {} images falls in the hold-out of {}; score another folder", origin, total,
         fraction);
  notice(
      "{}: scoring the {} of its {} images that are held out from training (--validation_fraction 0 scores "
      "all)",
      origin, hold_out.size(), total);
  return hold_out;
}

}  // namespace resnet
