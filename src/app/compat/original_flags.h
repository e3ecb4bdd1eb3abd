#pragma once

#include <optional>
#include <string>

#include "app/compat/inert_flags.h"

namespace resnet {

/// The flags of TensorFlow's ResNet programs that are no setting of ours.
class OriginalFlags {
 public:
  void add_to(Flags& flags);

  /// After parsing: reads --default_hparams_file.
  void read_second_config(Flags& flags) const;
  /// After that: turns some into our own flags, says why others have no effect, and throws a UsageError
  /// for one that asks for what resnet cannot do.
  void apply(Flags& flags) const;

  /// Says so if flags that only one original has were given without its recipe.
  static void suggest_recipe(Flags& flags);
  /// Says so if --num_eval_images is not the number that will be scored.
  void check_eval_images(int64_t count) const;

 private:
  bool enable_lars_ = false, use_fast_lr_ = false;
  double poly_rate_ = 0;
  std::optional<int64_t> num_eval_images_;
  std::string params_override_, default_hparams_file_, job_dir_;
  InertFlags inert_;
};

}  // namespace resnet
