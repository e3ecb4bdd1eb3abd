// Each image has a number in each column. The loss is the mean of the squared errors, in standard units.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "tasks/numbers/number_answers.h"
#include "tasks/numbers/number_scores.h"
#include "tasks/numbers/scales.h"

namespace resnet {
namespace {

// The objective's inputs.
constexpr const char* kTargets = "targets";  ///< [batch, columns], in the data's units
constexpr const char* kShares = "shares";    ///< [batch, columns]: of the row's loss; 0 for an empty cell
constexpr const char* kWeights = "weights";  ///< [batch]; 0 for padding

/// The answers are in standard units too. An empty cell's target is the answer itself.
Value standard_targets(Value answers, const LossOptions& options) {
  const Type type = {DType::F32, answers.shape()};
  const Value targets = standardized(answers.graph().input(kTargets, type), options.scales);
  const Value is_filled = greater(answers.graph().input(kShares, type), scalar_like(answers, 0));
  return select(is_filled, targets, stop_gradient(answers));
}

Value square_errors(Value logits, const LossOptions& options) {
  const Value answers = logits * kStandardUnitsInLogit;
  const Value errors = answers - standard_targets(answers, options);
  return reduce_sum(errors * errors * logits.graph().input(kShares, {DType::F32, logits.shape()}), {1});
}

Value losses(Value logits, const LossOptions& options) {
  if (!options.custom) return weighted(square_errors(logits, options), kWeights);
  const Value answers = logits * kStandardUnitsInLogit;
  return weighted(options.custom(answers, standard_targets(answers, options)), kWeights);
}

class Regression : public Task {
 public:
  std::string_view name() const override { return "regression"; }
  TargetKind target_kind() const override { return TargetKind::Numbers; }
  bool measures() const override { return true; }

  Readout readout_for(const DataSplit& train, const std::vector<std::string>& names) const override {
    return {scales_of(train, names)};
  }

  void fit_to_held_out(Readout& readout, const Metrics& held_out) const override {
    std::vector<std::optional<float>> margins(held_out.pairs.size());
    std::ranges::transform(held_out.pairs, margins.begin(), margin_for);
    const bool all_have_one = std::ranges::count(margins, std::optional<float>()) == 0;
    for (size_t column = 0; column < margins.size(); ++column)
      readout.scales.at(column).margin = all_have_one ? margins[column] : std::nullopt;
  }

  Objective objective(const LossOptions& options) const override {
    if (options.binary)
      fail_usage("--task regression has no classes; pass --nobce_loss, or use another --recipe");
    return {[options](Value logits) { return losses(logits, options); },
            [options](Value logits) { return 1 - square_errors(logits, options); }};
  }

  // A mixed row has a blend of its two examples' numbers, where both have one.
  TensorMap targets(const Batch& batch, const DataSplit& split, int64_t columns,
                    std::span<const float> /*class_weights*/) const override {
    const int64_t rows = std::ssize(batch.indices);
    Tensor targets(DType::F32, {rows, columns}), shares(DType::F32, {rows, columns}),
        weights(DType::F32, {rows});
    for (int64_t row = 0; row < rows; ++row) {
      if (batch.indices[row] == Batch::kNoExample) continue;
      const std::span<const float> own = split.targets.numbers(batch.indices[row]);
      std::vector<float> numbers(own.begin(), own.end());
      if (!batch.mixed_in.empty() && batch.mixed_in[row].index != Batch::kNoExample) {
        const auto own_share = static_cast<float>(batch.mixed_in[row].own_share);
        std::ranges::transform(split.targets.numbers(batch.mixed_in[row].index), own, numbers.begin(),
                               [&](float other, float mine) { return std::lerp(other, mine, own_share); });
      }
      const auto filled = std::ranges::count_if(numbers, [](float number) { return !std::isnan(number); });
      for (int64_t column = 0; column < columns; ++column) {
        if (std::isnan(numbers[column])) continue;
        targets.values<float>()[row * columns + column] = numbers[column];
        shares.values<float>()[row * columns + column] = 1 / static_cast<float>(filled);
      }
      weights.values<float>()[row] = 1;
    }
    return {{kTargets, targets}, {kShares, shares}, {kWeights, weights}};
  }

  std::unique_ptr<Scorer> scorer(const DataSplit& split, const CheckpointInfo& model,
                                 const std::map<std::string, MetricFunction>& /*custom*/) const override {
    return number_scorer(split, model);
  }

  ScoreSheet score_sheet(const Evaluation& evaluation) const override { return number_sheet(evaluation); }
  std::span<const Criterion> criteria() const override { return criteria_; }

  // A change within a third of the interval's half adds little to the error that the model has anyway.
  bool same_answer(std::span<const float> logits, std::span<const float> other,
                   const CheckpointInfo& model) const override {
    constexpr float kShareOfMargin = 1.0F / 3, kShareOfDeviation = 0.05F;
    for (size_t column = 0; column < logits.size(); ++column) {
      const NumberScale& scale = model.readout.scales.at(column);
      const float change = estimate(logits[column], scale).value - estimate(other[column], scale).value;
      const float allowed =
          std::max(kShareOfMargin * scale.margin.value_or(0), kShareOfDeviation * scale.deviation);
      if (!(std::abs(change) <= allowed)) return false;
    }
    return true;
  }

  std::unique_ptr<AnswerFormat> answer_format(const CheckpointInfo& model,
                                              const std::vector<std::string>& names,
                                              int /*top_k*/) const override {
    return number_answer_format(model.readout, names);
  }

  std::vector<TaskOutput> outputs(const CheckpointInfo& model) const override {
    const auto output = [&](const char* name) {
      return TaskOutput{.name = name, .for_each_class = model.classes.size() > 1};
    };
    if (!model.readout.has_intervals()) return {output(kValueOutput)};
    return {output(kValueOutput), output(kIntervalLowOutput), output(kIntervalHighOutput)};
  }

  OutputValues output_values(std::span<const float> logits, const CheckpointInfo& model) const override {
    require_finite(logits);
    OutputValues values;
    for (size_t column = 0; column < logits.size(); ++column) {
      const auto [value, low, high] = estimate(logits[column], model.readout.scales.at(column));
      values[kValueOutput].push_back(value);
      if (!model.readout.has_intervals()) continue;
      values[kIntervalLowOutput].push_back(low);
      values[kIntervalHighOutput].push_back(high);
    }
    return values;
  }

  std::map<std::string, Value> exported_outputs(Value logits, const CheckpointInfo& model) const override {
    const auto shaped = [&](Value numbers) {
      return model.classes.size() > 1 ? numbers : reshape(numbers, {kBatch});
    };
    const auto [value, low, high] = estimates(logits, model.readout.scales);
    return {{kValueOutput, shaped(value)},
            {kIntervalLowOutput, shaped(low)},
            {kIntervalHighOutput, shaped(high)}};
  }

 private:
  std::vector<Criterion> criteria_ = number_criteria();
};

}  // namespace

const Task& regression_task() {
  static const Regression task;
  return task;
}

}  // namespace resnet
