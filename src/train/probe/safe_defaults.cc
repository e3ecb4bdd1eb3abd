#include "train/probe/safe_defaults.h"

#include "core/notice.h"
#include "settings/options.h"
#include "train/probe/mirror_trial.h"

namespace resnet {
namespace {

bool is_under_own_recipe(const TrainConfig& config) {
  return !config.recipe || config.recipe == "fast" || config.recipe == "finetune";
}

/// Whether the weights come from a run whose user chose how its images were fitted.
bool has_chosen_resize_mode(const Origin& origin) {
  if (origin.kind != Origin::Kind::Pretrained) return false;
  if (resize_mode_of(origin.checkpoint.preprocessing) == ResizeMode::Pad) return true;
  const StoredSettings earlier = stored_settings(origin.checkpoint);
  return earlier.values.contains("resize_mode") && !earlier.derived.contains("resize_mode");
}

/// Small images are shifted by a few pixels instead.
bool would_be_cropped(const Dataset& data) {
  const InputRecipe usual = input_recipe(InputStyle::Own, model_input_shape(data, {}), data.image_shape);
  return usual.augmentation.crop != Augmentation::Crop::None;
}

// No trial decides this. A crop can score better in one, and still drop the evidence of one image in ten.
void keep_whole_image(TrainRequest& request, const Dataset& data) {
  TrainConfig& config = request.config;
  config.resize_mode = name_of(ResizeMode::Squash);
  request.derived.insert("resize_mode");
  if (config.min_crop_scale || config.random_warp.has_value() || config.fine_tune.value_or(false)) return;
  config.random_warp = are_classes(data.train.targets.kind()) && would_be_cropped(data);
  request.derived.insert("random_warp");
}

bool announce_mirror_trial(const TrainConfig& config, const Dataset& data) {
  const PixelRules rules = {.range = pixel_range_from(config.pixel_range.value_or(std::vector<double>())),
                            .bands = bands_from(config.bands)};
  ThreadPool pool(config.threads.value_or(0));
  const MirrorVerdict verdict = try_mirroring(data, rules, config.seed.value_or(0), pool);
  if (verdict.keeps_classes) {
    notice("Mirroring is on: {}. --norandom_flip turns it off.", verdict.finding);
  } else {
    notice("Mirroring is off: {}. --random_flip turns it on.", verdict.finding);
  }
  return verdict.keeps_classes;
}

// One rank decides, since processors may round differently.
void settle_flip(TrainRequest& request, const Dataset& data, Group& group) {
  // A classifier alone sees no mirror image, so --tta must show it none.
  const bool may_flip = !request.config.fine_tune.value_or(false);
  const bool flips = may_flip && group.leads() && announce_mirror_trial(request.config, data);
  request.config.random_flip = group.from_leader(flips ? 1 : 0) == 1;
  request.derived.insert("random_flip");
}

}  // namespace

void settle_safe_defaults(TrainRequest& request, const Dataset& data, const Origin& origin, Group& group) {
  const TrainConfig& config = request.config;
  // The benchmarks' recipes were tuned on them, and their images are never cropped.
  if (data.synthetic || data.is_benchmark || !is_under_own_recipe(config)) return;
  // A resumed run lacks a setting if it is older than that, or if a change of recipe has dropped it.
  const auto is_older_than = [&](const std::string& setting) {
    return origin.kind == Origin::Kind::Resumed && !origin.checkpoint.settings.contains(setting);
  };
  if (!config.resize_mode && !is_older_than("resize_mode") && !has_chosen_resize_mode(origin))
    keep_whole_image(request, data);
  if (!config.random_flip.has_value() && !is_older_than("random_flip")) settle_flip(request, data, group);
}

}  // namespace resnet
