#include "app/train_flags.h"

#include <algorithm>
#include <cmath>

#include "app/method_flags.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "train/optimization.h"

namespace resnet {
namespace {

constexpr double kSmallest = 1e-12;
constexpr double kMostSteps = 2e9;

// When a rerun changes the first flag, those that had followed from it are worked out anew.
constexpr std::pair<std::string_view, std::string_view> kFollowers[] = {
    {"recipe",
     "optimizer weight_decay weight_decay_scope label_smoothing batch_norm_decay learning_rate_schedule "
     "learning_rate base_learning_rate progressive_sizes"},
    {"optimizer", "learning_rate base_learning_rate weight_decay"},
    {"batch_size", "micro_batch_size"},
};

void add_model_flags(Flags& flags, TrainSettings& s) {
  flags.heading("Model");
  flags
      .add("resnet_size", s.resnet_size,
           "The depth: 18, 34, 50, 101, 152 or 200, or any other 6n+2 for the three-stage CIFAR network. By "
           "default the recipe's: for fast, 20 up to 64 pixels and else 18.")
      .alias("resnet_depth")
      .alias("rs")
      .prominent()
      .rerun(Rerun::Requires);
  flags
      .add("resnet_version", s.resnet_version,
           "1 means 1.5, the default; paper strides on a bottleneck's first 1x1.")
      .choices({"1", "1.5", "2", "paper"})
      .alias("rv")
      .rerun(Rerun::Requires);
  flags.add("stages", s.stages, "3 forces the CIFAR network, as for a depth of 50.")
      .range(3, 4)
      .rerun(Rerun::Requires);
  flags.add("width", s.width, "Multiplies the channels.").range(kSmallest).rerun(Rerun::Requires);

  flags.heading("Fine-tuning");
  flags
      .add("pretrained", s.pretrained,
           "Weights to start from: a file, a folder, or a Hugging Face name such as timm/resnet18.a1_in1k.")
      .alias("pretrained_model_checkpoint_path")
      .alias("pmcp")
      .prominent()
      .rerun(Rerun::Inherits);
  flags.add("fine_tune", s.fine_tune, "Train only the classifier, on features that are computed once.")
      .alias("ft")
      .prominent()
      .rerun(Rerun::Requires);
  flags.add("freeze", s.freeze, "Parts to hold still, such as stem,stage1,stage2.").rerun(Rerun::Requires);
  flags
      .add("class_weights", s.class_weights,
           "balanced gives each class the same share of the loss, however many images it has.")
      .choices({"none", "balanced"})
      .rerun(Rerun::Requires);
  flags
      .add("early_stopping_patience", s.early_stopping_patience,
           "Stop after this many evaluations without a better top-1, and take the best weights; 0 means "
           "never.")
      .range(0)
      .rerun(Rerun::Inherits);
}

void add_length_flags(Flags& flags, TrainSettings& s) {
  flags.heading("Recipe and length");
  flags.add("recipe", s.recipe, "The set of defaults: fast, or finetune with --pretrained.")
      .choices(recipe_names())
      .prominent()
      .rerun(Rerun::Requires);
  flags
      .add("train_epochs", s.train_epochs,
           "The whole run's length, which shapes the schedule. A rerun continues to it.")
      .range(0)
      .alias("te")
      .prominent()
      .rerun(Rerun::Inherits)
      .yields_to("train_steps");
  flags.add("train_steps", s.train_steps, "The same length in steps.")
      .range(1, kMostSteps)
      .rerun(Rerun::Inherits)
      .yields_to("train_epochs");
  flags.add("time_budget", s.time_budget, "Such as 20m: time a few steps, and choose the length that fits.")
      .rerun(Rerun::Requires);
  flags.add("max_train_steps", s.max_train_steps, "Stop at this step, without changing the schedule.")
      .range(0)
      .alias("mts");
  flags.add("stop_threshold", s.stop_threshold, "Stop once an evaluation's top-1 reaches this fraction.")
      .range(0, 1)
      .alias("st")
      .rerun(Rerun::Inherits);
  flags
      .add("batch_size", s.batch_size,
           "Images in a step, over all devices. By default the recipe's, which fast scales to the run.")
      .range(1, 1 << 24)
      .alias("train_batch_size")
      .alias("bs")
      .prominent()
      .rerun(Rerun::Requires);
  flags
      .add("micro_batch_size", s.micro_batch_size,
           "Images that a device takes at once, and that batch norm groups. Lower it to save memory.")
      .range(1, 1 << 24)
      .rerun(Rerun::Requires);
  flags
      .add("num_train_images", s.num_train_images,
           "The length of an epoch for the schedule; by default the data's.")
      .range(1)
      .rerun(Rerun::Requires);
  flags.add("seed", s.seed, "Decides the starting weights, the order and the augmentation.")
      .range(0)
      .rerun(Rerun::Requires);
}

void add_optimizer_flags(Flags& flags, TrainSettings& s) {
  flags.heading("Optimiser (defaults come from the recipe)");
  const auto add = [&](const char* name, auto& target, const char* help) -> Flag& {
    return flags.add(name, target, help).rerun(Rerun::Requires);
  };
  add("optimizer", s.optimizer, "The rule that updates the weights.")
      .choices({"momentum", "nesterov", "adam", "adamw", "lars", "muon"});
  add("learning_rate", s.learning_rate, "The peak rate. By default the recipe's.")
      .range(0)
      .prominent()
      .yields_to("base_learning_rate");
  add("base_learning_rate", s.base_learning_rate,
      "The peak rate for a batch of 256, scaled in proportion to --batch_size.")
      .range(0)
      .yields_to("learning_rate");
  add("learning_rate_schedule", s.learning_rate_schedule, "How the rate falls after the warm-up.")
      .choices({"linear", "cosine", "steps", "polynomial", "constant"});
  add("warmup_epochs", s.warmup_epochs, "How long the rate rises. By default it stretches with the run.")
      .range(0);
  add("decay_epochs", s.decay_epochs,
      "Where the steps schedule falls to a tenth, such as 30,60,80. By default they stretch with the run.");
  add("momentum", s.momentum, "For Adam, beta 1.").range(0, 0.9999);
  add("weight_decay", s.weight_decay, "Times the weight, added to the gradient; for adamw, to the update.")
      .range(0);
  add("weight_decay_scope", s.weight_decay_scope, "What decays; all includes batch norm.")
      .choices({"kernels", "kernels_and_biases", "all"});
  add("label_smoothing", s.label_smoothing, "The share of each target that is spread over all classes.")
      .range(0, 1);
  add("batch_norm_decay", s.batch_norm_decay,
      "The share of its moving statistics that batch norm keeps in a step.")
      .range(0, 1);
  add("dtype", s.dtype, "fp32, bf16 or fp16: the type of convolutions and products. Weights stay in float32.")
      .alias("dt")
      .alias("precision");
  add("loss_scale", s.loss_scale,
      "A number, or dynamic, which is the default for fp16. A step that overflows is skipped.")
      .alias("ls");
}

void add_loop_flags(Flags& flags, TrainFlags& f) {
  TrainSettings& s = f.settings;
  flags.heading("Evaluation, checkpoints and logs");
  flags.add("mode", f.mode, "train never evaluates; eval is `eval --watch`.")
      .choices({"train_and_eval", "train", "eval"});
  flags.add("eval_only", f.eval_only, "Do what `eval` does.");
  flags.add("eval_timeout", f.eval_timeout, "Seconds that --mode eval waits for a new checkpoint.").range(0);
  flags
      .add("epochs_between_evals", s.epochs_between_evals,
           "By default the recipe's: for fast, each epoch but at most 50 times.")
      .range(kSmallest)
      .alias("ebe")
      .rerun(Rerun::Inherits)
      .yields_to("steps_per_eval");
  flags.add("steps_per_eval", s.steps_per_eval, "The same period in steps.")
      .range(1)
      .rerun(Rerun::Inherits)
      .yields_to("epochs_between_evals");
  flags
      .add("eval_batch_size", s.eval_batch_size,
           "The most images scored at once. Every image counts, whatever it is.")
      .range(1)
      .rerun(Rerun::Inherits);
  flags.add("save_checkpoints_steps", s.save_checkpoints_steps, "Also save this often; 0 means no.")
      .range(0)
      .rerun(Rerun::Inherits);
  flags.add("save_checkpoints_secs", s.save_checkpoints_secs, "Save at least this often.")
      .range(0)
      .rerun(Rerun::Inherits);
  flags.add("keep_checkpoint_max", s.keep_checkpoint_max, "Checkpoints to keep beside the best; 0 means all.")
      .range(0)
      .rerun(Rerun::Inherits);
  flags
      .add("use_async_checkpointing", s.use_async_checkpointing,
           "Write checkpoints from a copy while training goes on; by default only to Cloud Storage.")
      .rerun(Rerun::Inherits);
  flags
      .add("log_steps", s.log_steps,
           "Steps between TensorBoard summaries. By default a hundredth of the run, and at most 100.")
      .range(1)
      .alias("log_step_count_steps")
      .rerun(Rerun::Inherits);
  flags
      .add("iterations_per_loop", s.iterations_per_loop,
           "The most steps that the host starts before it waits for a result.")
      .range(1)
      .rerun(Rerun::Inherits);
  flags.add("clean", f.clean, "Delete what earlier runs wrote in --model_dir, and start again.");
  flags.add("allow_changes", s.allow_changes, "Resume even though a setting or the data has changed.");
}

void prefer_given_data(Flags& flags) {
  const std::vector<std::string> sources = {"data_dir", "train_data_path", "train_csv", "use_synthetic_data",
                                            "bigtable_instance"};
  for (const std::string& source : sources) {
    for (const std::string& rival : sources) flags[source].yields_to(rival);
  }
  flags["eval_data_path"].yields_to("validation_csv");
  flags["validation_csv"].yields_to("eval_data_path");
}

void require_one_rate(const TrainSettings& s) {
  if (!s.learning_rate || !s.base_learning_rate) return;
  // A run's own settings file has both.
  if (s.batch_size && std::abs(*s.base_learning_rate * *s.batch_size / 256 - *s.learning_rate) < kSmallest)
    return;
  fail_usage("give --learning_rate or --base_learning_rate, not both");
}

}  // namespace

void TrainFlags::parse(Flags& flags, const Model* custom) {
  flags.heading("Run");
  flags
      .add("model_dir", model_dir,
           "The run's folder: checkpoints, settings, TensorBoard events and a report.")
      .path()
      .prominent()
      .alias("md")
      .alias("output_dir");
  data.add_to(flags);
  add_model_flags(flags, settings);
  add_length_flags(flags, settings);
  add_optimizer_flags(flags, settings);
  add_method_flags(flags, settings);
  add_loop_flags(flags, *this);
  exporting.add_to(flags);
  device.add_to(flags);
  original.add_to(flags);
  prefer_given_data(flags);
  flags.parse();
  original.apply(flags);
  data.apply(flags, custom);
  complete_bigtable(flags, data.options.bigtable);

  const DType dtype = compute_type_named(settings.dtype);
  settings.dtype = dtype == DType::F32 ? "fp32" : dtype == DType::BF16 ? "bf16" : "fp16";
  if (settings.resnet_version == "1") settings.resnet_version = "1.5";
  if (flags["pretrained"].given() && settings.pretrained.empty())
    fail_usage("--pretrained is empty; name weights, or leave it out");
  if (settings.optimizer == "lars" && settings.base_learning_rate) {
    notice(
        "--base_learning_rate has no effect with LARS, whose peak comes from --learning_rate or its table.");
    settings.base_learning_rate.reset();
  }
  require_one_rate(settings);
  for (const char* name : {"format", "image_bytes_as_serving_input"}) {
    if (flags[name].given() && !exporting.given()) notice("--{} has no effect without --export_dir.", name);
  }
  settings.evaluate = mode != "train";
}

std::vector<std::string> inherit_settings(Flags& flags, const std::map<std::string, std::string>& earlier) {
  const auto was = [&](const std::string& name) {
    return earlier.contains(name) ? std::optional(earlier.at(name)) : std::nullopt;
  };
  const auto changed = [&](const Flag& flag) { return flag.given() && flag.text() != was(flag.name()); };
  // A rival that is given with its old value displaces nothing.
  const auto displaced = [&](const Flag& flag) {
    for (const auto& [leader, followers] : kFollowers) {
      if (changed(flags[leader]) && std::ranges::count(split_list(followers), flag.name()) > 0) return true;
    }
    return std::ranges::any_of(flags.given_rivals(flag), [&](const Flag* rival) { return changed(*rival); });
  };
  std::vector<std::string> changes;
  for (Flag& flag : flags.all()) {
    const std::optional<std::string> before = was(flag.name());
    if (flag.rerun() == Rerun::Forgets) continue;
    if (!flag.given() && before && !displaced(flag)) flag.set(*before);
    const bool differs = changed(flag) || (before && flag.text() && flag.text() != before);
    if (differs && flag.rerun() == Rerun::Requires) {
      changes.push_back(fmt::format("--{} was {} and is now {}", flag.name(), before.value_or("not set"),
                                    flag.text().value_or("not set")));
    }
  }
  return changes;
}

}  // namespace resnet
