#include "app/compat/original_flags.h"

#include <algorithm>

#include "core/environment.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "settings/config_file.h"
#include "settings/recipes.h"

namespace resnet {
namespace {

constexpr InertFlags::Group kWithoutEffect[] = {
    {"data_format|df", "each device chooses its own layout"},
    {"inter_op_parallelism_threads|inter per_gpu_thread_count|pgtc tf_gpu_thread_mode|gt_mode",
     "there is one pool of threads, which --threads sizes"},
    {"?tf_data_experimental_slack", "the input always runs ahead, on --loader_threads threads"},
    {"?skip_host_call", "summaries cost the device nothing, and --log_steps spaces them"},
    {"?use_train_and_evaluate", "there is one loop, which --mode chooses"},
    {"hooks|hk profile_every_n_steps",
     "loss and speed are always shown, and `resnet bench --profile` times each operator"},
    {"distribution_strategy|ds all_reduce_alg|ara num_packs",
     "devices always mirror the model, and XLA chooses how they sum"},
    {"fp16_implementation", "mixed precision has one implementation"},
    {"benchmark_logger_type benchmark_log_dir benchmark_test_id bigquery_data_set bigquery_run_table "
     "bigquery_run_status_table bigquery_metric_table",
     "results go to TensorBoard and --json"},
    {"?export_to_tpu ?inference_with_all_cores ?add_warmup_requests model_name inference_batch_sizes",
     "an export takes any batch size, and `resnet serve` names it, chooses its device and warms it up"},
    {"task_index", "mpirun or srun numbers the ranks"},
    {"data_dir_small", "small images are made from the same data"},
};

constexpr InertFlags::Group kUnsupported[] = {
    {"worker_hosts", "start the hosts with mpirun or srun"},
    {"ksize1 ksize2 nfil1 nfil2 dprob ?batch_norm",
     "it shapes a network that is no ResNet; examples/flowers is that program"},
};

struct OriginalProgram {
  std::string_view flags;
  std::string_view advice;
};

// The flags that one program alone has, leaving out those that are also our own usual names.
constexpr OriginalProgram kOriginalPrograms[] = {
    {"resnet_depth base_learning_rate precision poly_rate steps_per_eval iterations_per_loop num_cores "
     "num_parallel_calls skip_host_call transpose_input log_step_count_steps",
     "resnet_main.py, which --recipe tpu reproduces"},
    {"epochs_between_evals pretrained_model_checkpoint_path eval_only num_gpus hooks distribution_strategy "
     "use_train_and_evaluate inter_op_parallelism_threads intra_op_parallelism_threads",
     "imagenet_main.py and cifar10_main.py, which --recipe official and --recipe cifar10 reproduce"},
};

/// The first of the program's own flags that was given.
std::optional<std::string> flag_used(const OriginalProgram& program, const Flags& flags) {
  for (const std::string& name : split_list(program.flags)) {
    if (flags.was_spelled(name)) return name;
  }
  return std::nullopt;
}

}  // namespace

void OriginalFlags::add_to(Flags& flags) {
  flags.heading("Flags of the original programs");
  flags.add("enable_lars", enable_lars_, "The same as --optimizer lars.");
  flags.add("use_fast_lr", use_fast_lr_, "The same as --recipe dawnbench.");
  flags.add("job_dir", job_dir_, "Stands in for --model_dir, as $AIP_MODEL_DIR does after it.").path();
  flags.add("poly_rate", poly_rate_, "With LARS and above 0, the same as --learning_rate.").range(0);
  flags
      .add("num_eval_images", num_eval_images_,
           "Only compared with the data: every validation image is scored.")
      .range(0);
  flags.add("params_override", params_override_,
            "Settings as a=1,b=2 or JSON, which come before --config's.");
  flags.read_before_config(params_override_, "--params_override");
  flags
      .add("default_hparams_file", default_hparams_file_,
           "A second --config file, for what the first leaves open.")
      .path();
  inert_.add_to(flags, kWithoutEffect, kUnsupported);
}

void OriginalFlags::read_second_config(Flags& flags) const {
  if (default_hparams_file_.empty()) return;
  flags.read_config(read_file(default_hparams_file_, kMaxConfigBytes), default_hparams_file_);
}

void OriginalFlags::apply(Flags& flags) const {
  const bool has_inert_flags = inert_.report(flags);
  const auto is_used = [&](const OriginalProgram& program) { return flag_used(program, flags).has_value(); };
  const bool is_of_original = has_inert_flags || num_eval_images_ || !job_dir_.empty() ||
                              std::ranges::any_of(kOriginalPrograms, is_used);
  // Their command lines take steps, as any run does that names its mode.
  if (is_of_original && !flags["mode"].given() && !flags["pretrained"].given())
    flags.give("mode", "train_and_eval");
  if (!flags["model_dir"].given()) {
    const std::string managed = job_dir_.empty() ? environment("AIP_MODEL_DIR") : job_dir_;
    if (!managed.empty()) flags.give("model_dir", managed);
  } else if (!job_dir_.empty()) {
    notice("--job_dir has no effect beside --model_dir.");
  }
  if (use_fast_lr_) {
    const Recipe recipe = recipe_named(flags["recipe"].text().value_or("tpu"));
    if (recipe.with_fast_lr.empty())
      fail_usage("--use_fast_lr contradicts --recipe {}; leave one out", recipe.name);
    flags.give("recipe", recipe.with_fast_lr);
  }
  const Setting& optimizer = flags["optimizer"];
  if (enable_lars_ && optimizer.text().value_or("lars") != "lars")
    fail_usage("--enable_lars contradicts --optimizer; leave one out");
  if (enable_lars_) flags.give("optimizer", "lars");
  if (poly_rate_ == 0) return;
  if (optimizer.text() != "lars") return notice("--poly_rate has no effect without --enable_lars.");
  if (flags["learning_rate"].given()) fail_usage("give --poly_rate or --learning_rate, not both");
  flags.give("learning_rate", fmt::format("{}", poly_rate_));
}

void OriginalFlags::suggest_recipe(Flags& flags) {
  if (flags["recipe"].given()) return;
  for (const OriginalProgram& program : kOriginalPrograms) {
    if (const std::optional<std::string> name = flag_used(program, flags))
      notice("--{} is a flag of TensorFlow's {}.", *name, program.advice);
  }
}

void OriginalFlags::check_eval_images(int64_t count) const {
  if (num_eval_images_.value_or(count) != count) {
    notice("--num_eval_images has no effect: all {} validation images are scored.", count);
  }
}

}  // namespace resnet
