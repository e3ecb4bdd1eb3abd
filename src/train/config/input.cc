#include "train/config/input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/error.h"
#include "data/class_spelling.h"
#include "settings/table.h"

namespace resnet {
namespace {

/// Whether a setting that shapes the input differs from the resumed run's.
bool input_has_changed(TrainConfig& s, const Checkpoint& resumed) {
  SettingList list = settings_of(s);
  const StoredSettings stored = stored_settings(resumed);
  return has_changed(list["recipe"], stored) || has_changed(list["image_size"], stored) ||
         has_changed(list["resize_mode"], stored);
}

Preprocessing preprocessing_of(const Origin& origin) {
  const auto base = origin.checkpoint.progress.find(kBasePreprocessingKey);
  const bool resized_in_run =
      origin.kind == Origin::Kind::Resumed && base != origin.checkpoint.progress.end();
  return resized_in_run ? parse_preprocessing(base->second) : origin.checkpoint.preprocessing;
}

/// Pretrained weights keep their own filter and normalisation, and whatever else the settings leave open.
Preprocessing adapted(Preprocessing preprocessing, TrainConfig& s, const SettingNames& asked) {
  if (s.image_size && *s.image_size != preprocessing.shape().height)
    preprocessing = with_size(preprocessing, *s.image_size);
  if (s.resize_mode) preprocessing = with_resize_mode(preprocessing, resize_mode_named(*s.resize_mode));
  // Some of timm's weights squash an image, and then crop it too.
  const bool must_keep_all = s.resize_mode == "squash" && !asked.contains("resize_mode");
  const ImageShape shape = preprocessing.shape();
  if (must_keep_all) preprocessing.steps = {{PreprocessStep::Kind::Resize, shape.height, shape.width}};
  s.resize_mode = name_of(resize_mode_of(preprocessing));
  return preprocessing;
}

/// Nothing if the recipe is to choose it.
std::optional<Preprocessing> inherited_preprocessing(TrainConfig& s, const SettingNames& asked,
                                                     const Origin& origin) {
  if (origin.kind == Origin::Kind::Scratch) return std::nullopt;
  if (origin.kind == Origin::Kind::Resumed && !input_has_changed(s, origin.checkpoint))
    return preprocessing_of(origin);
  if (!s.pretrained) return std::nullopt;
  return adapted(preprocessing_of(origin), s, asked);
}

/// A resumed run keeps the rules that it began with, and a new one takes the usual ones.
PixelRules choose_pixel_rules(const TrainConfig& s, const Origin& origin) {
  const PixelRules& stored = origin.checkpoint.preprocessing.pixel_rules;
  PixelRules rules = origin.kind == Origin::Kind::Resumed ? stored : PixelRules();
  rules.range = pixel_range_from(s.pixel_range.value_or(std::vector<double>()));
  rules.bands = bands_from(s.bands);
  return rules;
}

std::vector<int> sizes_of_recipe(const Recipe& recipe, int image_size) {
  constexpr long kSmallestImage = 4;
  std::vector<int> sizes;
  sizes.reserve(recipe.size_scales.size());
  for (const double scale : recipe.size_scales)
    sizes.push_back(static_cast<int>(std::max(kSmallestImage, std::lround(scale * image_size))));
  return sizes;
}

std::vector<double> epochs_of_resizing(const Plan& plan, const TrainConfig& s, const Recipe& recipe,
                                       size_t count) {
  std::vector<double> epochs = s.progressive_epochs.value_or(std::vector<double>());
  if (!epochs.empty()) {
    const bool rising = std::ranges::adjacent_find(epochs, std::greater_equal()) == epochs.end();
    if (epochs.size() == count && rising) return epochs;
    fail_usage("--progressive_epochs takes rising epochs, one fewer than --progressive_sizes, not '{}'",
               fmt::join(epochs, ","));
  }
  for (size_t i = 0; i < count; ++i) {
    const double equal_share = static_cast<double>(i + 1) / static_cast<double>(count + 1);
    epochs.push_back(recipe.size_epochs.size() == count
                         ? plan.stretched(recipe.size_epochs[i], recipe.nominal_epochs)
                         : plan.stretched(equal_share, 1));
  }
  return epochs;
}

}  // namespace

Augmentation augmentation_as_asked(Augmentation augmentation, const TrainConfig& s, const ImageShape& input) {
  using Crop = Augmentation::Crop;
  augmentation.flip &= s.random_flip.value();
  augmentation.vertical_flip = s.vertical_flip.value();
  augmentation.quarter_turns = s.quarter_turns.value();
  augmentation.color_jitter = s.color_jitter.value();
  if (augmentation.quarter_turns && input.height != input.width) {
    fail_usage("--quarter_turns needs a square input, not {}x{}; give --image_size, or use --vertical_flip",
               input.height, input.width);
  }
  augmentation.warp = s.random_warp.value();
  if (!s.min_crop_scale) {
    if (augmentation.warp) augmentation.crop = Crop::None;
    return augmentation;
  }
  if (augmentation.crop == Crop::Tpu || augmentation.crop == Crop::Official)
    fail_usage("this --recipe has its original's crop, which --min_crop_scale cannot change; leave one out");
  augmentation.crop = Crop::Random;
  augmentation.min_area = *s.min_crop_scale;
  return augmentation;
}

void plan_classes(Plan& plan, const Origin& origin) {
  Dataset& data = plan.dataset;
  const std::vector<std::string> known = origin.kind == Origin::Kind::Pretrained
                                             ? spelled_as_in(data.class_names, origin.checkpoint.classes)
                                             : origin.checkpoint.classes;
  const std::set<std::string> had(known.begin(), known.end());
  const std::set<std::string> has(data.class_names.begin(), data.class_names.end());
  if (had != has || had.size() != known.size()) {
    if (origin.kind == Origin::Kind::Resumed) {
      fail(
          "{}: trained for {} classes, but the data has {} that are not the same; give it as --pretrained "
          "with a new --model_dir to keep the body and train a new classifier",
          origin.checkpoint.path, known.size(), has.size());
    }
    plan.new_classifier = origin.kind == Origin::Kind::Pretrained;
  } else if (known != data.class_names) {
    data.train = relabel(std::move(data.train), data.class_names, known);
    data.validation = relabel(std::move(data.validation), data.class_names, known);
    if (data.result_split == Split::Test) data.test = relabel(std::move(data.test), data.class_names, known);
    data.class_names = known;
  }
  // A softmax's logits can all be shifted alike, which makes them meaningless to a sigmoid.
  plan.new_classifier |= origin.kind == Origin::Kind::Pretrained && origin.checkpoint.task != plan.info.task;
  plan.info.classes = data.class_names;
  plan.info.data_record = data.record;
  plan.info.readout = plan.task->readout_for(data.train, data.class_names);
  if (origin.kind == Origin::Kind::Scratch || plan.new_classifier) return;
  // The weights have learnt these units.
  for (size_t column = 0; column < plan.info.readout.scales.size(); ++column) {
    plan.info.readout.scales[column].mean = origin.checkpoint.readout.scales.at(column).mean;
    plan.info.readout.scales[column].deviation = origin.checkpoint.readout.scales.at(column).deviation;
  }
}

void plan_preprocessing(Plan& plan, TrainConfig& s, const SettingNames& asked, const Recipe& recipe,
                        const Origin& origin) {
  const std::optional<Preprocessing> inherited = inherited_preprocessing(s, asked, origin);
  if (!s.resize_mode) s.resize_mode = name_of(ResizeMode::Crop);
  const ImageShape shape = inherited ? inherited->shape() : model_input_shape(plan.dataset, s.image_size);
  InputRecipe chosen = input_recipe(recipe.input_style, shape, plan.dataset.image_shape,
                                    resize_mode_named(s.resize_mode.value()));
  // A number may be a size, a count or a place, which a crop or a shift would change.
  if (plan.task->measures() && recipe.input_style == InputStyle::Own) {
    chosen.augmentation.crop = Augmentation::Crop::None;
    chosen.augmentation.shift = 0;
  }
  plan.preprocessing = inherited.value_or(chosen.preprocessing);
  plan.preprocessing.pixel_rules = choose_pixel_rules(s, origin);
  const bool crops_freely = chosen.augmentation.crop == Augmentation::Crop::Random &&
                            chosen.augmentation.resize_mode == ResizeMode::Crop;
  if (crops_freely && !s.min_crop_scale && !s.random_warp.value())
    s.min_crop_scale = recipe.defaults.min_crop_scale;
  plan.order.augmentation = augmentation_as_asked(chosen.augmentation, s, shape);
  plan.loader_threads = s.loader_threads.value();
  if (shape.height == shape.width) s.image_size = shape.height;
}

void plan_phases(Plan& plan, TrainConfig& s, const Recipe& recipe) {
  const ImageShape shape = plan.preprocessing.shape();
  std::vector<int> sizes = s.progressive_sizes.value_or(std::vector<int>());
  if (sizes.empty() && !s.fine_tune.value() && shape.height == shape.width)
    s.progressive_sizes = sizes = sizes_of_recipe(recipe, shape.height);
  if ((!sizes.empty() || s.eval_image_size) && shape.height != shape.width)
    fail_usage("--progressive_sizes and --eval_image_size need a square input; give --image_size");
  if (recipe.evaluates_at_full_size && !sizes.empty() && !s.eval_image_size) s.eval_image_size = shape.height;
  if (sizes.empty()) sizes = {shape.height};
  const std::vector<double> epochs = epochs_of_resizing(plan, s, recipe, sizes.size() - 1);
  const auto at = [&](int size) {
    return size == shape.height ? plan.preprocessing : with_size(plan.preprocessing, size);
  };
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t first = i == 0 ? 0 : plan.step_at(epochs[i - 1]);
    if (first >= plan.total_steps) {
      plan.notes.push_back(fmt::format("The run ends before its images reach {} pixels.", sizes[i]));
      break;
    }
    const bool previous_has_no_step = !plan.phases.empty() && plan.phases.back().first_step == first;
    if (previous_has_no_step) plan.phases.pop_back();
    plan.phases.push_back({first, at(sizes[i]), at(s.eval_image_size.value_or(sizes[i]))});
  }
}

}  // namespace resnet
