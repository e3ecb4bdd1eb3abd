#include "train/loop/saver.h"

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "core/context.h"

namespace resnet {

Saver::Saver(const Plan& plan, const RunFolder& folder, Backend& backend, RunPrograms& programs,
             int64_t saved_step)
    : plan_(plan),
      folder_(folder),
      backend_(backend),
      programs_(programs),
      stored_(programs.variables()),
      saved_step_(saved_step) {
  for (Variable& variable : stored_) {
    const std::string on_device = variable.name;
    variable.name = programs.averages().stored_name(on_device);
    device_names_[variable.name] = on_device;
  }
}

void Saver::open() {
  if (!backend_.group().leads()) return;
  folder_.set_aside_after(saved_step_);
  kept_ = kept_steps(folder_.path());
  // With no rows yet, it must not empty what `eval --watch` has written.
  if (!file_info(join_path(folder_.path(), RunFolder::kResultsFile))) folder_.write_results({});
}

bool Saver::is_due(int64_t step) const {
  const SaveRules& rules = plan_.saving;
  return (rules.every_steps > 0 && step % rules.every_steps == 0) ||
         seconds_since_save() >= rules.every_seconds;
}

void Saver::save(const RunState& state) {
  if (backend_.group().leads()) write(state);
  saved_step_ = state.step;
  saved_at_ = Clock::now();
}

void Saver::declare_result(int64_t step) {
  if (!backend_.group().leads()) return;
  finish();
  folder_.require_held();
  declare_model(folder_.path(), step);
  kept_.insert(step);
}

CheckpointInfo Saver::describe_checkpoint(const RunState& state) const {
  const PhasePrograms& programs = programs_.that_took(state.step);
  CheckpointInfo info = plan_.info;
  info.step = state.step;
  info.preprocessing = programs.phase().evaluation;
  info.inference = programs.inference();
  if (state.evaluated_step == state.step) info.readout = state.readout;
  info.progress.merge(encode(state));
  if (info.preprocessing != plan_.preprocessing)
    info.progress[kBasePreprocessingKey] = serialize_preprocessing(plan_.preprocessing);
  return info;
}

void Saver::write(const RunState& state) {
  finish();
  CheckpointInfo info = describe_checkpoint(state);
  const auto from_device = [this](const std::string& name) {
    return backend_.get_variable(device_names_.at(name));
  };
  if (!plan_.saving.in_background) return store(info, state, from_device);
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
  if (!kept_.contains(info.step))
    write_checkpoint(checkpoint_path(folder_.path(), info.step), info, stored_, fetch);
  std::set<int64_t> spared = kept_;
  spared.insert({state.best_step, state.model_step});
  folder_.rotate(state.finished ? plan_.saving.keep_at_end : plan_.saving.keep, spared);
  if (!writes_results_ || results_written_ == state.results.size()) return;
  results_written_ = state.results.size();
  writes_results_ = folder_.write_results(state.results);
}

}  // namespace resnet
