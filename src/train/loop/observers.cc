#include "train/loop/observers.h"

#include "report/summary.h"

namespace resnet {

TensorBoardLog::TensorBoardLog(const std::string& folder, const std::optional<std::string>& eval_folder,
                               int64_t first_step)
    : training_(folder, first_step) {
  if (eval_folder) evaluation_.emplace(*eval_folder, first_step);
}

void TensorBoardLog::on_summary(int64_t step, const std::map<std::string, double>& scalars) {
  training_.write_scalars(step, {scalars.begin(), scalars.end()});
}

void TensorBoardLog::on_evaluation(const Evaluation& evaluation) {
  const std::map<std::string, double> scalars = scalars_of(evaluation);
  if (evaluation_) evaluation_->write_scalars(evaluation.step, {scalars.begin(), scalars.end()});
}

void HookCaller::on_step(const StepReport& report) {
  call({Event::Kind::Step,
        report.step,
        {{"loss", report.loss}, {"accuracy", report.accuracy}, {"learning_rate", report.learning_rate}}});
}

void HookCaller::on_evaluation(const Evaluation& evaluation) {
  call({Event::Kind::Evaluation, evaluation.step, scalars_of(evaluation)});
}

void HookCaller::call(Event event) {
  for (const Hook& hook : hooks_) hook(event);
  wants_stop_ |= event.stop;
}

}  // namespace resnet
