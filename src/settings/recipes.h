#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "image/transforms/augmentation.h"
#include "models/family.h"
#include "resnet/config.h"

namespace resnet {

/// Which original program's peak rates and warm-ups LARS takes.
enum class LarsTable { Official, Tpu };

/// A named set of defaults.
struct Recipe {
  std::string name;
  /// What a recipe leaves empty here is scaled to the data and the run's length.
  TrainConfig defaults;
  InputStyle input_style = InputStyle::Own;

  /// The warm-up and the drops of a run of `nominal_epochs`. A run of another length stretches them.
  double nominal_epochs = 1;
  double warmup_epochs = 0;
  std::vector<double> decay_epochs;
  /// Progressive resizing: each phase's size as a share of --image_size, and the epochs at which the next
  /// begins.
  std::vector<double> size_scales, size_epochs;
  /// Evaluation is at --image_size, whatever the size of training.
  bool evaluates_at_full_size = false;
  /// The official programs round each of those epochs down to a step, and drop on the step after it.
  bool official_rounding = false;
  /// The largest batch-norm group by default, beside the limit that the network's size sets.
  std::optional<int64_t> largest_micro_batch;
  /// From scratch, and where it costs little, Muon takes the place of the default optimiser.
  bool prefers_muon = false;
  /// AdamW takes that place for a network without batch norm: ViTs and ConvNeXts learn far less with
  /// momentum.
  bool prefers_adamw_without_batch_norm = false;
  LarsTable lars_table = LarsTable::Official;
  /// The recipe that --use_fast_lr turns this one into. Empty if the flag does not apply.
  std::string with_fast_lr;
  /// --mode eval scores every checkpoint from the oldest on, rather than the newest.
  bool scores_every_checkpoint = false;
  /// It holds nothing out of the training split unasked, even where a test split must then do for validation.
  bool trains_on_everything = false;
  /// A test split beside a validation split is scored once, when the run has ended.
  bool ends_with_test = false;
  bool needs_pretrained = false;
  /// The defaults are adapted to the pretrained weights and to the data: see train/config/fine_tuning.h.
  bool adapts_to_weights = false;
  /// A new classifier on a pretrained body is fitted alone before all layers train.
  bool fits_classifier_first = false;
  /// By default, and without early stopping, a run trains on at least so many.
  double fewest_images_between_evaluations = 0;
  Initialization initialization;
};

std::vector<std::string> recipe_names();

/// With `classifier_only`, the form that the recipe takes under --fine_tune. Throws UsageError on another
/// name.
Recipe recipe_named(std::string_view name, bool classifier_only = false);

/// Gives `settings` the recipe's network and methods, where nothing else has. The table's defaults come
/// after.
void take_methods(TrainConfig& settings, const Recipe& recipe);

struct LarsSchedule {
  static constexpr double kNominalEpochs = 90;
  double peak = 0;
  double warmup_epochs = 0;  ///< of `kNominalEpochs`
};
/// From the recipe's `lars_table`.
LarsSchedule lars_schedule(const Recipe& recipe, int64_t batch_size);

}  // namespace resnet
