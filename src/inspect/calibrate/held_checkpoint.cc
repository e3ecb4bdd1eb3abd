#include "inspect/calibrate/held_checkpoint.h"

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "checkpoint/serving_file.h"
#include "core/error.h"
#include "io/file.h"
#include "runtime/open_model.h"
#include "runtime/run_lock.h"

namespace resnet {
namespace {

uint64_t version_of(const std::string& path) { return file_info(path).value_or(FileInfo()).version; }

}  // namespace

HeldCheckpoint::HeldCheckpoint(const std::string& path, const std::optional<std::string>& which,
                               const Monitor& monitor) {
  if (!checkpoint_steps(path).empty()) lock_run(path);
  if (is_file(path)) lock_runs_of(path);
  model_ = open_model({.model_dir = path, .checkpoint = which}, monitor);
  if (probe_of(model_))
    fail("{}: is an export, whose files must stay alike; calibrate its run, and export that again", path);
  if (!is_file(model_.path) || !is_checkpoint_file(model_.path))
    fail("{}: holds another program's weights; train on your data with --pretrained, and calibrate that run",
         path);
  lock_runs_of(model_.path);
  version_ = version_of(model_.path);
}

void HeldCheckpoint::lock_run(const std::string& folder) {
  const std::string place = canonical_path(folder);
  if (!locks_.contains(place)) locks_.emplace(place, lock_run_folder(folder));
}

void HeldCheckpoint::lock_runs_of(const std::string& file) {
  for (const std::string& name : {file, canonical_path(file)}) {
    if (step_of_checkpoint(name)) lock_run(parent_path(name));
  }
}

void HeldCheckpoint::store() const {
  for (const auto& [folder, lock] : locks_) lock.require_held();
  if (version_of(model_.path) != version_)
    fail("{}: was replaced while it was being calibrated, and is left as it is; run again", model_.path);
  rewrite_checkpoint(model_);
}

void HeldCheckpoint::make_runs_model() const {
  for (const std::string& name : {model_.path, canonical_path(model_.path)}) {
    if (const std::optional<int64_t> step = step_of_checkpoint(name)) declare_model(parent_path(name), *step);
  }
}

}  // namespace resnet
