#pragma once

#include "checkpoint/checkpoint.h"
#include "data/scored_data.h"
#include "resnet/config.h"
#include "runtime/host.h"

namespace resnet {

/// The data that a trained model is to be run on.
struct ModelData {
  DataOptions options;
  ScoredModel model;

  DataSplit open(std::optional<Split> split) const { return open_evaluation_data(options, model, split); }
  /// The training split, if `trained` has out-of-fold answers for it and they stand in for `split`: for a
  /// validation split that the data lacks, and with no `split` for a test split too. Throws Error if they
  /// would, but the run's own data has changed or the options ask for other pixels.
  std::optional<DataSplit> open_cross_validated(const Checkpoint& trained, std::optional<Split> split) const;
};

/// The model's, with any pixel range and bands that `options` give.
Preprocessing preprocessing_for(const DataOptions& options, const CheckpointInfo& model);

/// Throws UsageError if `asked` is not the type that the out-of-fold answers were computed in.
void require_type_of_answers(std::optional<DType> asked, const Checkpoint& model);

/// Refuses a flag that would change answers which are already stored.
[[noreturn]] void refuse_for_stored_answers(std::string_view flag, const Checkpoint& model);

/// If `config` names no data, it gets that of the model's run. Throws UsageError.
ModelData find_model_data(EvaluateConfig& config, const Checkpoint& model, const Host& host);

}  // namespace resnet
