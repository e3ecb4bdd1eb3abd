#include "tasks/numbers/number_scores.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "io/text.h"
#include "tasks/numbers/scales.h"

namespace resnet {
namespace {

using Numbers = std::vector<double>;

constexpr const char* kR2 = "r2";
constexpr const char* kAbsoluteError = "mean_absolute_error";
constexpr const char* kSquareError = "root_mean_square_error";
constexpr const char* kSpearman = "spearman";
constexpr const char* kKappa = "weighted_kappa";
constexpr const char* kCoverage = "interval_coverage";

/// The mean of `term` over the pairs. NaN if there are none.
double mean_of(const Numbers& a, const Numbers& b, auto term) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(), term) /
         static_cast<double>(a.size());
}

double mean_of(const Numbers& a) {
  return std::accumulate(a.begin(), a.end(), 0.0) / static_cast<double>(a.size());
}

double mean_square_difference(const Numbers& a, const Numbers& b) {
  return mean_of(a, b, [](double x, double y) { return (x - y) * (x - y); });
}

double covariance(const Numbers& a, const Numbers& b) {
  const double centre_a = mean_of(a), centre_b = mean_of(b);
  return mean_of(a, b, [&](double x, double y) { return (x - centre_a) * (y - centre_b); });
}

/// Equal numbers share the mean of their ranks.
Numbers ranks_of(const Numbers& numbers) {
  Numbers sorted = numbers, ranks;
  std::ranges::sort(sorted);
  for (const double number : numbers) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), number);
    ranks.push_back(static_cast<double>((first - sorted.begin()) + (last - sorted.begin())) / 2);
  }
  return ranks;
}

double correlation(const Numbers& a, const Numbers& b) {
  return covariance(a, b) / std::sqrt(covariance(a, a) * covariance(b, b));
}

/// Cohen's, with quadratic weights, of the answers rounded to grades. NaN unless the truths are whole.
double weighted_kappa(const Numbers& truths, Numbers answers) {
  if (!std::ranges::all_of(truths, [](double truth) { return truth == std::round(truth); })) return NAN;
  for (double& answer : answers) answer = std::nearbyint(answer);
  const double observed = mean_square_difference(truths, answers);
  const double by_chance = observed + 2 * covariance(truths, answers);
  return 1 - observed / by_chance;
}

std::optional<double> if_finite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::vector<Score> scores_of(const NumberPairs& pairs, int64_t covered, const NumberScale& scale) {
  const auto& [truths, answers] = pairs;
  const double square_error = mean_square_difference(truths, answers);
  const double absolute_error = mean_of(truths, answers, [](double x, double y) { return std::abs(x - y); });
  return {{kR2, if_finite(1 - square_error / covariance(truths, truths))},
          {kAbsoluteError, if_finite(absolute_error)},
          {kSquareError, if_finite(std::sqrt(square_error))},
          {kSpearman, if_finite(correlation(ranks_of(truths), ranks_of(answers)))},
          {kKappa, scale.grades ? if_finite(weighted_kappa(truths, answers)) : std::nullopt},
          {kCoverage, scale.margin ? if_finite(fraction(covered, std::ssize(truths))) : std::nullopt},
          {loss_criterion().name, if_finite(square_error / std::pow(scale.deviation, 2))}};
}

/// Each is over the columns that have it.
std::vector<Score> means_over(const std::vector<ColumnScores>& columns) {
  std::vector<Score> means = columns.at(0).scores;
  for (size_t index = 0; index < means.size(); ++index) {
    Numbers values;
    for (const ColumnScores& column : columns) {
      if (const std::optional<double> value = column.scores[index].value) values.push_back(*value);
    }
    means[index].value = if_finite(mean_of(values));
  }
  return means;
}

class NumberScorer : public Scorer {
 public:
  NumberScorer(const DataSplit& split, const CheckpointInfo& model)
      : split_(split), model_(model), covered_(model.classes.size()) {
    counts_.pairs.resize(model.classes.size());
  }

  void add(std::span<const float> logits, int64_t example) override {
    ++counts_.examples;
    if (!all_finite(logits)) {
      ++counts_.non_finite;
      return;
    }
    Mistake worst = {.example = example, .label = Mistake::kNone};
    std::vector<std::string> answers;
    for (int column = 0; column < std::ssize(logits); ++column) {
      const NumberScale& scale = model_.readout.scales.at(column);
      const auto [value, low, high] = estimate(logits[column], scale);
      answers.push_back(spelt(value, scale));
      const float truth = split_.targets.numbers(example)[column];
      if (std::isnan(truth)) continue;
      counts_.pairs[column].truths.push_back(truth);
      counts_.pairs[column].answers.push_back(value);
      covered_[column] += truth >= low && truth <= high;
      const double miss = std::abs(value - truth) / scale.deviation;
      if (miss <= worst.confidence) continue;
      worst.confidence = miss;
      worst.predicted = column;
    }
    worst.answer = fmt::to_string(fmt::join(answers, "; "));
    if (worst.confidence > 0) counts_.offer(worst);
  }

  // Scores of the finite answers alone would flatter the model.
  Metrics result() const override {
    Metrics metrics = counts_;
    for (size_t column = 0; column < covered_.size(); ++column) {
      const NumberPairs pairs = metrics.non_finite > 0 ? NumberPairs() : metrics.pairs[column];
      metrics.columns.push_back({model_.classes[column], std::ssize(pairs.truths),
                                 scores_of(pairs, covered_[column], model_.readout.scales.at(column))});
    }
    metrics.scores = means_over(metrics.columns);
    metrics.loss = loss_criterion().of(metrics).value_or(NAN);
    return metrics;
  }

 private:
  const DataSplit& split_;
  const CheckpointInfo& model_;
  Metrics counts_;
  std::vector<int64_t> covered_;
};

std::string figure(std::optional<double> score) { return score ? fmt::format("{:.4g}", *score) : "-"; }

std::string describe_column(const ColumnScores& column) {
  const auto score = [&](const char* name) {
    return std::ranges::find(column.scores, name, &Score::name)->value;
  };
  return fmt::format("R² {}, mean absolute error {}, on {} images", figure(score(kR2)),
                     figure(score(kAbsoluteError)), column.examples);
}

}  // namespace

std::unique_ptr<Scorer> number_scorer(const DataSplit& split, const CheckpointInfo& model) {
  return std::make_unique<NumberScorer>(split, model);
}

std::vector<Criterion> number_criteria() {
  return {
      {.name = kR2, .label = "R²", .caption = "R²", .is_share = false, .needs = "two different values"},
      {.name = kAbsoluteError, .label = "mean absolute error", .is_share = false, .lower_is_better = true},
      {.name = kSquareError, .label = "root mean square error", .is_share = false, .lower_is_better = true},
      loss_criterion()};
}

ScoreSheet number_sheet(const Evaluation& e) {
  ScoreSheet sheet = {
      .brief = {"R² " + figure(e.score(kR2)), "mean absolute error " + figure(e.score(kAbsoluteError))},
      .meaning = "R² is 1 for perfect answers, and 0 for always answering the mean.",
      .cards = {{"R²", figure(e.score(kR2)), "the share of the variance that the answers explain"},
                {"Mean absolute error", figure(e.score(kAbsoluteError)), "in the data's own unit"}},
      .sections = {ReportSection::AnswersByTruth, ReportSection::WorstMisses}};
  const auto add = [&](const char* title, const std::string& value, const char* note) {
    sheet.lines.push_back({title, value});
    sheet.cards.push_back({title, value, note});
  };
  add("RMS error", figure(e.score(kSquareError)), "large misses count for more");
  add("Spearman's rho", figure(e.score(kSpearman)), "how well the answers order the images");
  if (e.score(kKappa)) add("Weighted kappa", figure(e.score(kKappa)), "of answers rounded to grades");
  if (e.score(kCoverage)) add("Within the interval", percent(e.score(kCoverage)), "it is made to hold 90%");
  if (e.columns.size() > 1) {
    sheet.meaning += " Each score is the mean over the columns.";
    for (const ColumnScores& column : e.columns)
      sheet.lines.push_back({printable(column.name), describe_column(column)});
  }
  for (const char* name : {kR2, kAbsoluteError}) sheet.scalars[name] = e.score(name).value_or(NAN);
  return sheet;
}

std::optional<float> margin_for(const NumberPairs& held_out) {
  std::vector<float> errors(held_out.truths.size());
  std::ranges::transform(held_out.truths, held_out.answers, errors.begin(), [](double truth, double answer) {
    return static_cast<float>(std::abs(truth - answer));
  });
  constexpr double kRounding = 1e-9;
  const auto rank =
      static_cast<size_t>(std::ceil(kIntervalCoverage * static_cast<double>(errors.size() + 1) - kRounding));
  if (rank > errors.size()) return std::nullopt;
  std::ranges::sort(errors);
  return errors[rank - 1];
}

}  // namespace resnet
