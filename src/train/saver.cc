#include "train/saver.h"

#include "checkpoint/model_dir.h"
#include "core/context.h"

namespace resnet {

Saver::Saver(const RunFolder& folder, Backend& backend, std::vector<Variable> variables, int keep,
             bool in_background)
    : folder_(folder),
      backend_(backend),
      stored_(std::move(variables)),
      keep_(keep),
      in_background_(in_background) {
  const Averages averages(stored_);
  for (Variable& variable : stored_) {
    const std::string on_device = std::exchange(variable.name, averages.stored_name(variable.name));
    device_names_[variable.name] = on_device;
  }
  // With no rows yet, it must not empty what `eval --watch` has written.
  if (!file_info(join_path(folder.path(), RunFolder::kResultsFile))) folder.write_results({});
}

void Saver::save(CheckpointInfo info, const RunState& state) {
  finish();
  const auto from_device = [this](const std::string& name) {
    return backend_.get_variable(device_names_.at(name));
  };
  if (!in_background_) return store(info, state, from_device);
  TensorMap copy;
  for (const Variable& variable : stored_) copy[variable.name] = from_device(variable.name);
  auto store_copy = [this, info = std::move(info), state, copy = std::move(copy)]() mutable {
    const TensorMap held = std::move(copy);  // freed now, rather than with the future
    store(info, state, [&](const std::string& name) { return held.at(name); });
  };
  storing_ = std::async(std::launch::async, in_current_context(std::move(store_copy)));
}

void Saver::poll() {
  if (storing_.valid() && storing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    storing_.get();
}

void Saver::finish() {
  if (storing_.valid()) storing_.get();
}

void Saver::store(const CheckpointInfo& info, const RunState& state, const Fetch& fetch) {
  folder_.require_held();
  write_checkpoint(checkpoint_path(folder_.path(), info.step), info, stored_, fetch);
  std::set<int64_t> spared(state.kept_steps.begin(), state.kept_steps.end());
  spared.insert({state.best_step, state.scored_step});
  folder_.rotate(keep_, spared);
  if (writes_results_ && std::exchange(results_written_, state.results.size()) != state.results.size())
    writes_results_ = folder_.write_results(state.results);
}

}  // namespace resnet
