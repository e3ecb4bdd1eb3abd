#include "app/original_flags.h"

#include <algorithm>

#include "app/config.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "train/optimization.h"

namespace resnet {
namespace {

// In a list of names, "?" begins a boolean's, and "|" an alias.
struct FlagsWithoutEffect {
  std::string_view names;
  std::string_view reason;
};

constexpr FlagsWithoutEffect kWithoutEffect[] = {
    {"data_format|df", "each device chooses its own layout"},
    {"inter_op_parallelism_threads|inter per_gpu_thread_count|pgtc tf_gpu_thread_mode|gt_mode",
     "there is one pool of threads, which --threads sizes"},
    {"?tf_data_experimental_slack", "the input always runs ahead, on --loader_threads threads"},
    {"?use_async_checkpointing",
     "checkpoints are written between steps, so that no second copy of the state is held"},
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
    {"job_dir", "everything is written in --model_dir"},
    {"?export_to_tpu ?inference_with_all_cores ?add_warmup_requests model_name inference_batch_sizes",
     "an export takes any batch size, and `resnet serve` names it, chooses its device and warms it up"},
    {"bigtable_project bigtable_table bigtable_train_prefix bigtable_eval_prefix bigtable_column_family "
     "bigtable_column_qualifier",
     "Bigtable is not read"},
    {"dropblock_keep_prob dropblock_size", "DropBlock is off"},
    {"task_index", "there is one host"},
    {"data_dir_small", "images keep one size"},
};

// These are refused unless they are empty or false.
constexpr FlagsWithoutEffect kUnsupported[] = {
    {"bigtable_instance", "this release does not read Bigtable"},
    {"dropblock_groups", "this release has no DropBlock"},
    {"worker_hosts", "this release trains on one host"},
    {"?use_fast_lr", "this release has no progressive resizing"},
    {"ksize1 ksize2 nfil1 nfil2 dprob ?batch_norm",
     "it shapes a network that is no ResNet; write that as a model function, as in examples/"},
};

struct OriginalProgram {
  std::string_view flags;
  std::string_view advice;
};

// The flags that one program alone has, leaving out those that are also our own usual names.
constexpr OriginalProgram kOriginalPrograms[] = {
    {"resnet_depth base_learning_rate precision poly_rate steps_per_eval iterations_per_loop num_cores "
     "num_parallel_calls skip_host_call transpose_input use_async_checkpointing log_step_count_steps",
     "resnet_main.py, which --recipe tpu reproduces"},
    {"epochs_between_evals pretrained_model_checkpoint_path eval_only num_gpus hooks distribution_strategy "
     "use_train_and_evaluate inter_op_parallelism_threads intra_op_parallelism_threads",
     "imagenet_main.py and cifar10_main.py, which --recipe official and --recipe cifar10 reproduce"},
};

std::string plain_name(std::string_view listed) {
  listed.remove_prefix(listed.starts_with('?') ? 1 : 0);
  return std::string(listed.substr(0, listed.find('|')));
}

}  // namespace

void OriginalFlags::add_to(Flags& flags) {
  flags.heading("Flags of the original programs");
  flags.add("enable_lars", enable_lars_, "The same as --optimizer lars.");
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
  const auto declare = [&](const FlagsWithoutEffect& group, std::string_view verdict) {
    for (const std::string& listed : split_list(group.names)) {
      const std::string help = fmt::format("{}: {}.", verdict, group.reason);
      Flag& flag = listed.starts_with('?') ? flags.add(plain_name(listed), switches_.emplace_back(), help)
                                           : flags.add(plain_name(listed), texts_.emplace_back(), help);
      if (const size_t bar = listed.find('|'); bar != std::string::npos) flag.alias(listed.substr(bar + 1));
    }
  };
  for (const FlagsWithoutEffect& group : kWithoutEffect) declare(group, "No effect");
  for (const FlagsWithoutEffect& group : kUnsupported) declare(group, "Refused");
}

void OriginalFlags::apply(Flags& flags) const {
  if (!default_hparams_file_.empty()) {
    flags.read_config(read_file(default_hparams_file_, kMaxConfigBytes), default_hparams_file_);
  }
  for (const FlagsWithoutEffect& group : kUnsupported) {
    for (const std::string& listed : split_list(group.names)) {
      const Flag& flag = flags[plain_name(listed)];
      if (flag.text().value_or("false") != "false")
        fail_usage("--{}: {}; leave the flag out", flag.name(), group.reason);
    }
  }
  for (const FlagsWithoutEffect& group : kWithoutEffect) {
    for (const std::string& listed : split_list(group.names)) {
      if (flags[plain_name(listed)].given())
        notice("--{} has no effect: {}.", plain_name(listed), group.reason);
    }
  }
  Flag& optimizer = flags["optimizer"];
  if (enable_lars_ && optimizer.text().value_or("lars") != "lars")
    fail_usage("--enable_lars contradicts --optimizer; leave one out");
  if (enable_lars_) optimizer.give("lars");
  if (poly_rate_ == 0) return;
  if (optimizer.text() != "lars") return notice("--poly_rate has no effect without --enable_lars.");
  if (flags["learning_rate"].given()) fail_usage("give --poly_rate or --learning_rate, not both");
  flags["learning_rate"].give(fmt::format("{}", poly_rate_));
}

void OriginalFlags::suggest_recipe(Flags& flags) {
  if (flags["recipe"].given()) return;
  for (const OriginalProgram& program : kOriginalPrograms) {
    const std::vector<std::string> names = split_list(program.flags);
    const auto used =
        std::ranges::find_if(names, [&](const std::string& name) { return flags[name].given_as() == name; });
    if (used != names.end()) notice("--{} is a flag of TensorFlow's {}.", *used, program.advice);
  }
}

void OriginalFlags::check_eval_images(int64_t count) const {
  if (num_eval_images_.value_or(count) != count) {
    notice("--num_eval_images has no effect: all {} validation images are scored.", count);
  }
}

}  // namespace resnet
