#pragma once

#include <deque>

#include "nn/averages.h"
#include "runtime/passes/forward_pass.h"
#include "train/config/plan.h"

namespace resnet {

/// One phase of a plan, compiled for a back end. The references must outlive it.
class PhasePrograms {
 public:
  /// Throws Error if a program or the batches cannot fit in memory.
  PhasePrograms(const Plan& plan, const Phase& phase, Backend& backend);

  const Phase& phase() const { return phase_; }
  /// All that a checkpoint must hold: the same in every phase.
  const std::vector<Variable>& variables() const { return variables_; }
  const Averages& averages() const { return averages_; }
  const Graph& inference() const { return inference_; }

  TrainStep& step() { return *step_; }
  /// Null if the run evaluates nothing.
  ForwardPass* scorer() const { return scorer_.get(); }

  int64_t rank_batch_size() const { return plan_.batch_size / group_.size(); }
  /// This rank's, from after `position` examples of all ranks.
  BatchSource training_batches(int64_t position) const;
  BatchSource validation_batches(const DataSplit& split) const;

 private:
  const Plan& plan_;
  const Phase& phase_;
  const Group& group_;
  Graph inference_;
  std::vector<Variable> variables_;
  Averages averages_;
  std::unique_ptr<TrainStep> step_;
  std::unique_ptr<ForwardPass> scorer_;
};

/// Every phase of a plan.
class RunPrograms {
 public:
  RunPrograms(const Plan& plan, Backend& backend);

  /// Those that take the next step once `steps` are done.
  PhasePrograms& after(int64_t steps);
  /// Those that took the last of `steps`; before any, the first phase's.
  PhasePrograms& that_took(int64_t steps) { return after(steps - 1); }

  const std::vector<Variable>& variables() const { return phases_.front().variables(); }
  const Averages& averages() const { return phases_.front().averages(); }

 private:
  std::deque<PhasePrograms> phases_;
};

}  // namespace resnet
