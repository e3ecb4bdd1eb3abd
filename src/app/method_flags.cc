#include "app/method_flags.h"

namespace resnet {

void add_method_flags(Flags& flags, TrainSettings& s) {
  flags.heading("Methods");
  const auto add = [&](const char* name, auto& target, const char* help) -> Flag& {
    return flags.add(name, target, help).rerun(Rerun::Requires);
  };
  add("ema_decay", s.ema_decay,
      "Score and export a moving average of the weights, which keeps this share in a step; 0 means no.")
      .range(0, 0.999999);
  add("mixup_alpha", s.mixup_alpha,
      "Blend pairs of images, by shares from a beta distribution of this parameter, such as 0.2.")
      .range(0, 100);
  add("cutmix_alpha", s.cutmix_alpha, "Swap a rectangle between pairs of images likewise, such as with 1.")
      .range(0, 100);
  add("trivial_augment", s.trivial_augment,
      "Give each image one change of shape or colour, of any strength.");
  add("progressive_sizes", s.progressive_sizes, "Train at these sizes in turn, such as 128,224,288.");
  add("progressive_epochs", s.progressive_epochs,
      "Where the size changes, such as 18,41. By default each has an equal share, or the recipe's.");
  add("eval_image_size", s.eval_image_size,
      "The size for evaluation, prediction and export; by default the one last trained at.")
      .range(4, 4096);
  add("dropblock_groups", s.dropblock_groups, "The stages that use DropBlock, such as 3,4.");
  add("dropblock_keep_prob", s.dropblock_keep_prob,
      "The share that it keeps in the last stage by the end; by default 0.9.")
      .range(0.01, 1);
  add("dropblock_size", s.dropblock_size, "The side of its squares; by default 7.").range(1, 4096);
  add("shuffle_window", s.shuffle_window,
      "Shuffle this many images at a time; 0 means all, the default unless remote data outgrows its cache.")
      .range(0);
}

}  // namespace resnet
