// The model remembers good images. Its one logit is a score for how far an image is from them, and a
// threshold makes that a decision.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "io/json.h"
#include "tasks/anomaly/alarms.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

class AlarmAnswers : public AnswerFormat {
 public:
  explicit AlarmAnswers(float threshold) : threshold_(threshold) {}

  void add_fields(OrderedJson& json, const Decision& decision) const override {
    json[kScoreOutput] = shortest_double(decision.logits[0]);
    json[kAnomalousOutput] = is_anomalous(decision);
    json[kThresholdOutput] = shortest_double(threshold_);
  }

  std::string table_heading() const override { return fmt::format(kRow, "SCORE", "THRESHOLD", "DECISION"); }

  Texts table_lines(const Decision& decision) const override {
    const auto spelt = [](float score) { return fmt::format("{:.4f}", score); };
    return {fmt::format(kRow, spelt(decision.logits[0]), spelt(threshold_), answer_cell(decision))};
  }

  Texts csv_headings() const override { return {kScoreOutput, kAnomalousOutput}; }

  Texts csv_cells(const Decision& decision) const override {
    return {fmt::to_string(decision.logits[0]), fmt::to_string(is_anomalous(decision))};
  }

  std::string target_cell(const Targets& targets, int64_t example) const override {
    return condition_name(!targets.classes(example).empty());
  }

  std::string answer_cell(const Decision& decision) const override {
    return condition_name(is_anomalous(decision));
  }
  Texts detail_headings() const override { return {kScoreOutput}; }
  std::vector<float> details(const Decision& decision) const override { return {decision.logits[0]}; }

 private:
  static constexpr const char* kRow = "{:>11}  {:>9}  {}";

  bool is_anomalous(const Decision& decision) const { return decision.logits[0] >= threshold_; }

  float threshold_;
};

class Anomaly : public ThresholdTask {
 public:
  std::string_view name() const override { return "anomaly"; }
  TargetKind target_kind() const override { return TargetKind::Condition; }
  bool measures() const override { return true; }
  bool remembers() const override { return true; }

  std::unique_ptr<Scorer> scorer(const DataSplit& split, const CheckpointInfo& model,
                                 const std::map<std::string, MetricFunction>& /*custom*/) const override {
    return alarm_scorer(split, model);
  }

  ScoreSheet score_sheet(const Evaluation& evaluation) const override { return alarm_sheet(evaluation); }
  std::span<const Criterion> criteria() const override { return criteria_; }

  bool same_answer(std::span<const float> logits, std::span<const float> other,
                   const CheckpointInfo& model) const override {
    return (logits[0] >= alarm_threshold(model)) == (other[0] >= alarm_threshold(model));
  }

  std::unique_ptr<AnswerFormat> answer_format(const CheckpointInfo& model,
                                              const std::vector<std::string>& /*names*/,
                                              int /*top_k*/) const override {
    return std::make_unique<AlarmAnswers>(alarm_threshold(model));
  }

  // The hottest patches of a good image lie about at the threshold, or below.
  std::optional<HeatRange> heat_range(const CheckpointInfo& model) const override {
    constexpr float kCold = 0.8F, kHot = 1.5F;
    return HeatRange{kCold * alarm_threshold(model), kHot * alarm_threshold(model)};
  }

  std::vector<float> thresholded_values(std::span<const float> logits) const override { return {logits[0]}; }

  Thresholds thresholds_for(const Goals& goals, const ScoredExamples& examples) const override {
    constexpr int64_t kFewestOfEach = 10;
    const int64_t defective = class_counts(examples.split, 1)[0], good = examples.split.size() - defective;
    if (std::min(defective, good) < kFewestOfEach)
      fail(
          "calibrating needs at least {} good and {} defective images, and there are {} and {}; add more, or "
          "set "
          "the threshold from good images alone with `resnet train --false_alarms`",
          kFewestOfEach, kFewestOfEach, good, defective);
    return fit_thresholds(goals.empty() ? Goals(1) : goals, examples, Claims::Independent);
  }

  std::vector<TaskOutput> outputs(const CheckpointInfo& /*model*/) const override {
    return {{kScoreOutput}, {kAnomalousOutput, TaskOutput::Type::Flag}};
  }

  OutputValues output_values(std::span<const float> logits, const CheckpointInfo& model) const override {
    require_finite(logits);
    return {{kScoreOutput, {logits[0]}},
            {kAnomalousOutput, {logits[0] >= alarm_threshold(model) ? 1.0 : 0.0}}};
  }

  std::map<std::string, Value> exported_outputs(Value logits, const CheckpointInfo& model) const override {
    const Value score = reshape(logits, {kBatch});
    return {{kScoreOutput, score},
            {kAnomalousOutput, greater_equal(score, scalar_like(score, alarm_threshold(model)))}};
  }

 private:
  std::vector<Criterion> criteria_ = {{"roc_auc", "ROC AUC", "ROC AUC"}};
};

}  // namespace

const Task& anomaly_task() {
  static const Anomaly task;
  return task;
}

}  // namespace resnet
