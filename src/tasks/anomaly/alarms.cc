#include "tasks/anomaly/alarms.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "tasks/classes/curves.h"
#include "tasks/classes/thresholds.h"

namespace resnet {
namespace {

constexpr const char* kRecall = "recall";
constexpr const char* kFalseAlarmRate = "false_alarm_rate";

Score share_named(const char* name, int64_t part, int64_t whole) {
  return whole > 0 ? Score{name, fraction(part, whole), wilson_interval(part, whole)} : Score{name};
}

/// How many of `count` good images may lie above a threshold that is to keep `rate` nine times in ten:
/// Wilks's tolerance limit. At the plain quantile, every second model would exceed its rate.
int64_t alarms_allowed(int64_t count, double rate) {
  constexpr double kRisk = 0.1;
  double log_chance = static_cast<double>(count) * std::log1p(-rate);  // of just so many, by the binomial law
  double chance_of_no_more = std::exp(log_chance);
  int64_t allowed = 0;
  for (; allowed + 1 < count; ++allowed) {
    log_chance += std::log(fraction(count - allowed, allowed + 1) * rate / (1 - rate));
    chance_of_no_more += std::exp(log_chance);
    if (chance_of_no_more > kRisk) break;
  }
  return allowed;
}

class AlarmScorer : public Scorer {
 public:
  AlarmScorer(const DataSplit& split, float threshold) : split_(split), threshold_(threshold) {
    counts_.classes.resize(1);
  }

  void add(std::span<const float> logits, int64_t example) override {
    const std::span<const int32_t> labels = split_.classes_of(example);
    const bool is_defective = !labels.empty();
    ClassScore& defects = counts_.classes[0];
    ++counts_.examples;
    defects.examples += is_defective;
    if (!all_finite(logits)) {
      ++counts_.non_finite;
      return curve_.give_up();
    }
    const float score = logits[0];
    const bool is_anomalous = score >= threshold_;
    curve_.add(logits, labels);
    defects.predicted += is_anomalous;
    defects.correct += is_anomalous && is_defective;
    if (is_anomalous == is_defective) return;
    counts_.offer({.example = example,
                   .confidence = std::abs(score - threshold_),
                   .answer = fmt::format("{}, {:.3f}", condition_name(is_anomalous), score)});
  }

  Metrics result() const override {
    Metrics metrics = counts_;
    const ClassScore& defects = metrics.classes[0];
    const int64_t good = metrics.examples - defects.examples;
    if (good > 0) curve_.fill_in(metrics);
    metrics.loss = NAN;
    metrics.scores = {{"roc_auc", metrics.roc_auc},
                      {"mean_average_precision", metrics.mean_average_precision},
                      share_named(kRecall, defects.correct, defects.examples),
                      share_named(kFalseAlarmRate, defects.predicted - defects.correct, good),
                      {kThresholdOutput, threshold_}};
    return metrics;
  }

 private:
  const DataSplit& split_;
  float threshold_;
  CurveAccumulator curve_{1};
  Metrics counts_;
};

}  // namespace

void require_enough_for_alarm(int64_t good_images, double false_alarms) {
  const int64_t needed = examples_needed(1 - false_alarms);
  if (good_images >= needed) return;
  fail(
      "a threshold for {:g}% of false alarms needs at least {} good images, and there are {}; add more, or "
      "raise "
      "--false_alarms",
      100 * false_alarms, needed, good_images);
}

AlarmRule fit_alarm(std::vector<float> scores, double false_alarms) {
  constexpr float kBeyondRounding =
      1e-4F;  // or an image like the one that sets the limit would raise an alarm
  require_enough_for_alarm(std::ssize(scores), false_alarms);
  std::ranges::sort(scores, std::greater());
  return {scores.at(alarms_allowed(std::ssize(scores), false_alarms)) + kBeyondRounding, false_alarms};
}

float alarm_threshold(const CheckpointInfo& model) {
  const Thresholds& calibrated = model.calibration.thresholds;
  return calibrated.empty() ? model.readout.alarm.value().threshold : calibrated[0].probability;
}

std::unique_ptr<Scorer> alarm_scorer(const DataSplit& split, const CheckpointInfo& model) {
  return std::make_unique<AlarmScorer>(split, alarm_threshold(model));
}

ScoreSheet alarm_sheet(const Evaluation& e) {
  const int64_t defective = e.classes.at(0).examples, good = e.examples - defective;
  const std::string found = percent(e.score(kRecall)), alarms = percent(e.score(kFalseAlarmRate));
  const std::string threshold = fmt::format("{:.4g}", e.score(kThresholdOutput).value());
  ScoreSheet sheet = {.lines = {{"Threshold", threshold}},
                      .sections = {ReportSection::WorstMisses, ReportSection::ClassCurves}};
  if (e.roc_auc) {
    sheet.brief.push_back("ROC AUC " + percent(e.roc_auc, 2));
    sheet.cards.push_back({"ROC AUC", percent(e.roc_auc), "at every threshold"});
    sheet.meaning = "ROC AUC is the chance that a defective image scores higher than a good one.";
  } else {
    sheet.meaning = sheet.shortfall = "ROC AUC needs both good and defective images.";
  }
  if (defective > 0) {
    sheet.brief.push_back(fmt::format("finds {} of {} defective", found, defective));
    sheet.cards.push_back({"Defects found", found, fmt::format("of {} defective images", defective)});
  }
  if (good > 0) {
    sheet.brief.push_back(fmt::format("false alarms for {} of {} good", alarms, good));
    sheet.cards.push_back({"False alarms", alarms, fmt::format("of {} good images", good)});
  }
  sheet.cards.push_back({"Threshold", threshold, "a score from here on is anomalous"});
  return sheet;
}

}  // namespace resnet
