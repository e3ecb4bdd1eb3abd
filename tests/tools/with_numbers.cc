// The command with one more task, which predicts a number, and data for it. It shows that a task needs
// nothing beyond its row and a reader. These two are linked in place of the library's table and synthetic
// data.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/random.h"
#include "data/sources/memory_split.h"
#include "data/sources/readers.h"
#include "io/json.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr const char* kValue = "value";
constexpr const char* kError = "mean_absolute_error";

class NumberScorer : public Scorer {
 public:
  explicit NumberScorer(const DataSplit& split) : split_(split) {}

  void add(std::span<const float> logits, int64_t example) override {
    const double error = logits[0] - split_.targets.numbers(example)[0];
    ++examples_;
    absolute_sum_ += std::abs(error);
    square_sum_ += error * error;
  }

  Metrics result() const override {
    const auto count = static_cast<double>(examples_);
    Metrics metrics;
    metrics.examples = examples_;
    metrics.loss = square_sum_ / count;
    metrics.scores = {{kError, absolute_sum_ / count}, {"loss", metrics.loss}};
    return metrics;
  }

 private:
  const DataSplit& split_;
  int64_t examples_ = 0;
  double absolute_sum_ = 0, square_sum_ = 0;
};

class NumberFormat : public AnswerFormat {
 public:
  void add_fields(OrderedJson& json, const Decision& decision) const override {
    json[kValue] = shortest_double(decision.logits[0]);
  }
  std::string table_heading() const override { return "VALUE"; }
  Texts table_lines(const Decision& decision) const override { return {answer_cell(decision)}; }
  Texts csv_headings() const override { return {kValue}; }
  Texts csv_cells(const Decision& decision) const override { return {answer_cell(decision)}; }
  std::string target_cell(const Targets& targets, int64_t example) const override {
    return fmt::format("{}", targets.numbers(example)[0]);
  }
  std::string answer_cell(const Decision& decision) const override {
    return fmt::format("{}", decision.logits[0]);
  }
  Texts detail_headings() const override { return {"logit"}; }
  std::vector<float> details(const Decision& decision) const override { return {decision.logits[0]}; }
};

Value errors(Value logits) {
  return reshape(logits, {kBatch}) - logits.graph().input("targets", {DType::F32, {kBatch}});
}

class NumberTask : public Task {
 public:
  std::string_view name() const override { return "number"; }
  TargetKind target_kind() const override { return TargetKind::Numbers; }

  Objective objective(const LossOptions& /*options*/) const override {
    return {[](Value logits) { return weighted(errors(logits) * errors(logits), "weights"); },
            [](Value logits) { return maximum(errors(logits), -errors(logits)); }};
  }

  TensorMap targets(const Batch& batch, const DataSplit& split, int64_t /*classes*/,
                    std::span<const float> /*class_weights*/) const override {
    const int64_t rows = std::ssize(batch.indices);
    Tensor numbers(DType::F32, {rows}), weights(DType::F32, {rows});
    for (int64_t row = 0; row < rows; ++row) {
      if (batch.indices[row] == Batch::kNoExample) continue;
      numbers.values<float>()[row] = split.targets.numbers(batch.indices[row])[0];
      weights.values<float>()[row] = 1;
    }
    return {{"targets", numbers}, {"weights", weights}};
  }

  std::unique_ptr<Scorer> scorer(const DataSplit& split, int /*classes*/, const Thresholds& /*thresholds*/,
                                 const std::map<std::string, MetricFunction>& /*custom*/) const override {
    return std::make_unique<NumberScorer>(split);
  }

  ScoreSheet score_sheet(const Evaluation& evaluation) const override {
    const double error = headline().of(evaluation).value();
    return {.brief = {headline().describe(error)},
            .scalars = {{kError, error}},
            .cards = {{"Mean miss", fmt::format("{:.3f}", error), "either way"}}};
  }

  std::span<const Criterion> criteria() const override { return criteria_; }

  bool same_answer(std::span<const float> logits, std::span<const float> other,
                   const Thresholds& /*thresholds*/) const override {
    constexpr float kTolerance = 0.05F;
    return std::abs(logits[0] - other[0]) < kTolerance;
  }

  std::unique_ptr<AnswerFormat> answer_format(const std::vector<std::string>& /*names*/,
                                              int /*top_k*/) const override {
    return std::make_unique<NumberFormat>();
  }

  std::vector<TaskOutput> outputs() const override { return {{kValue}}; }

  OutputValues output_values(std::span<const float> logits, const Thresholds& /*thresholds*/) const override {
    return {{kValue, {logits[0]}}};
  }

  std::map<std::string, Value> exported_outputs(Value logits,
                                                const Thresholds& /*thresholds*/) const override {
    return {{kValue, reshape(logits, {kBatch})}};
  }

 private:
  std::vector<Criterion> criteria_ = {
      {kError, "mean absolute error", "Miss", /*is_share=*/false, /*lower_is_better=*/true},
      loss_criterion()};
};

constexpr ImageShape kShape = {8, 8, 3};

/// Each image is of one grey, and its number is that grey's share of white.
DataSplit greys(const std::string& name, int count) {
  constexpr int kWhite = 255;
  Random random({hash_name(name)});
  ImageBlock block = {
      .path = name, .shape = kShape, .bytes = std::make_shared<std::string>(), .stride = kShape.values()};
  block.labels.resize(count);
  Targets targets(TargetKind::Numbers);
  for (int index = 0; index < count; ++index) {
    const auto grey = random.below(kWhite + 1);
    block.bytes->append(kShape.values(), static_cast<char>(grey));
    targets.add_numbers(std::vector{static_cast<float>(grey) / kWhite});
  }
  DataSplit split = memory_split({block});
  split.targets = std::move(targets);
  return split;
}

}  // namespace

const Task& multiclass_task();

std::vector<const Task*> all_tasks() {
  static const NumberTask number;
  return {&multiclass_task(), &number};
}

std::optional<Contents> open_synthetic(const DataRequest& /*request*/) {
  return Contents{.dataset = {.kind = "greys",
                              .train = greys("training", 256),
                              .validation = greys("validation", 32),
                              .class_names = {"brightness"},
                              .image_shape = kShape},
                  .origin = "greys"};
}

}  // namespace resnet

int main(int argc, char** argv) { return resnet::main(argc, argv); }
