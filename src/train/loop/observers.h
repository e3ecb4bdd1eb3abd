#pragma once

#include <optional>

#include "formats/events.h"
#include "resnet/model.h"
#include "resnet/observer.h"

/// The observers that a run attaches by itself.
namespace resnet {

class TensorBoardLog : public Observer {
 public:
  /// Evaluations go to `eval_folder`, if there is one. TensorBoard forgets what earlier files said about
  /// `first_step` and later ones.
  TensorBoardLog(const std::string& folder, const std::optional<std::string>& eval_folder,
                 int64_t first_step);

  void on_summary(int64_t step, const std::map<std::string, double>& scalars) override;
  void on_evaluation(const Evaluation& evaluation) override;

 private:
  EventWriter training_;
  std::optional<EventWriter> evaluation_;
};

/// Calls a model's hooks.
class HookCaller : public Observer {
 public:
  explicit HookCaller(std::vector<Hook> hooks) : hooks_(std::move(hooks)) {}

  void on_step(const StepReport& report) override;
  void on_evaluation(const Evaluation& evaluation) override;

  /// Whether a hook on this rank has asked to end the run.
  bool wants_stop() const { return wants_stop_; }

 private:
  void call(Event event);

  std::vector<Hook> hooks_;
  bool wants_stop_ = false;
};

}  // namespace resnet
