#include "runtime/passes/scoring.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "runtime/predictor.h"
#include "tasks/calibrated_graph.h"

namespace resnet {

Graph scoring_graph(const CheckpointInfo& model, DType dtype) {
  Graph graph = calibrated_graph(model, dtype);
  const auto output = [&](const char* name) { return graph.value(graph.outputs().at(name)); };
  const Value logits = output(kLogitsOutput);
  graph.set_output(kScoresOutput,
                   model.calibration.unknown ? concat({logits, output(kFamiliarityOutput)}, 1) : logits);
  return graph;
}

ImageScores::ImageScores(const CheckpointInfo& model, std::span<const float> row)
    : logits(row.first(model.classes.size())) {
  if (const std::optional<UnknownRule>& rule = model.calibration.unknown)
    familiarity = {row.back(), rule->rejects(row.back())};
}

SplitScorer::SplitScorer(const DataSplit& split, const CheckpointInfo& model, const Model& custom)
    : split_(split), model_(model) {
  const Task& task = task_named(model.task);
  task.require_suits(custom);
  scorer_ = task.scorer(split, model, custom.metrics);
}

void SplitScorer::add(std::span<const float> row, int64_t example) {
  const ImageScores scores(model_, row);
  scorer_->add(scores.logits, example);
  unknown_ += scores.familiarity.is_unknown;
}

Metrics SplitScorer::result() const {
  Metrics metrics = scorer_->result();
  if (metrics.examples == 0) {
    fail("none of the {} validation images could be decoded; `resnet check` lists what is wrong",
         split_.size());
  }
  metrics.task = model_.task;
  metrics.skipped = split_.size() - metrics.examples;
  metrics.leaked = split_.leaked;
  metrics.split = split_.role;
  metrics.optimistic = split_.helped_choose;
  metrics.synthetic = trained_on_synthetic_data(model_);
  if (model_.calibration.unknown) metrics.unknown = unknown_;
  for (size_t index = 0; index < metrics.classes.size(); ++index)
    metrics.classes[index].name = model_.classes[index];
  return metrics;
}

Metrics score_split(ForwardPass& pass, const BatchSource& batches, const DataSplit& split,
                    const CheckpointInfo& model, const Model& custom, const Monitor& monitor,
                    const ForwardPass::Visitor& visit) {
  SplitScorer scorer(split, model, custom);
  const auto score = [&](std::span<const float> row, int64_t example) {
    scorer.add(row, example);
    if (visit) visit(row, example);
  };
  pass.run(batches, score, "Evaluating", split.size(), monitor);
  return scorer.result();
}

CheckpointInfo without_unknown_rule(const CheckpointInfo& model) {
  CheckpointInfo plain = model;
  plain.calibration.unknown.reset();
  return plain;
}

Metrics score_out_of_fold(const CheckpointInfo& model, const DataSplit& train, const Model& custom,
                          const ForwardPass::Visitor& visit) {
  const OutOfFoldAnswers& answers = model.out_of_fold.value();
  std::map<int64_t, int64_t> row_of_example;
  for (int64_t row = 0; row < std::ssize(answers.examples); ++row)
    row_of_example[answers.examples[row]] = row;
  const CheckpointInfo plain = without_unknown_rule(model);
  SplitScorer scorer(train, plain, custom);
  std::vector<float> logits(model.classes.size());
  const auto temperature = static_cast<float>(model.calibration.temperature);
  for (const auto& [example, row] : row_of_example) {
    std::ranges::transform(row_of(answers.logits, row), logits.begin(),
                           [&](float logit) { return logit / temperature; });
    scorer.add(logits, example);
    if (visit) visit(logits, example);
  }
  Metrics metrics = scorer.result();
  metrics.step = model.step;
  metrics.dtype = model.scored_dtype;
  metrics.cross_validated = true;
  metrics.skipped = 0;  // sound images may lack an answer too
  return metrics;
}

}  // namespace resnet
