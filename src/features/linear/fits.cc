#include "features/linear/fits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/shape.h"
#include "features/linear/lbfgs.h"
#include "graph/gradients.h"
#include "nn/body.h"
#include "resnet/ops.h"
#include "runtime/device.h"

namespace resnet {
namespace {

constexpr const char* kWeights = "linear/weights";
constexpr const char* kIncludedInput = "included";  ///< F32 [batch, models]: 1 where a model learns the row
constexpr const char* kStartInput = "start";  ///< F32 [batch, outputs]: the logits of `LinearProblem::start`

Value side_by_side(const std::vector<Value>& columns) {
  return columns.size() == 1 ? columns[0] : concat(columns, 1);
}

/// With `descends`, a block's loss and its gradient. Otherwise, what each model makes of each row.
Graph block_graph(const LinearProblem& problem, const Shape& shape, bool descends) {
  const Objective objective = problem.task.objective(problem.loss);
  const int64_t outputs = problem.outputs;
  const int64_t models = shape[1] / outputs;
  Graph graph;
  const Value weights = graph.variable({.name = kWeights, .type = {DType::F32, shape}, .role = Role::Kernel});
  const Value all_logits = matmul(graph.input(kFeaturesInput, {DType::F32, {kBatch, shape[0]}}), weights);
  const Value start =
      problem.start != nullptr ? graph.input(kStartInput, {DType::F32, {kBatch, outputs}}) : Value();
  std::vector<Value> losses, hits;
  for (int64_t model = 0; model < models; ++model) {
    Value logits = models == 1 ? all_logits : slice(all_logits, {0, model * outputs}, {kBatch, outputs});
    if (start) logits = logits + start;
    losses.push_back(reshape(objective.losses(logits), {kBatch, 1}));
    if (!descends) hits.push_back(reshape(objective.hits(logits), {kBatch, 1}));
  }
  if (descends) {
    const Value included = graph.input(kIncludedInput, {DType::F32, {kBatch, models}});
    const Value counted = side_by_side(losses) * included;
    graph.set_output("losses", counted);
    graph.set_output("gradient", gradients(reduce_sum(counted), {weights})[0]);
  } else {
    graph.set_output("losses", side_by_side(losses));
    graph.set_output("hits", side_by_side(hits));
  }
  return graph;
}

/// The median of those that are not zero. A mean would follow the last layer, which can vary hundreds of
/// times more than the first.
double usual_deviation(std::vector<double> deviations) {
  std::erase(deviations, 0);
  std::ranges::sort(deviations);
  return deviations.empty() ? 1 : deviations[deviations.size() / 2];
}

int64_t rows_in_block(int64_t examples, int64_t logits_in_row) {
  constexpr int64_t kMostLogits = int64_t{1} << 24, kMostRows = 8192, kFewestRows = 64;
  const int64_t most = std::clamp(kMostLogits / logits_in_row, kFewestRows, kMostRows);
  return ceil_div(examples, ceil_div(examples, most));
}

}  // namespace

LinearFits::LinearFits(const LinearProblem& problem, std::vector<FoldSet> left_out)
    : left_out_(std::move(left_out)),
      start_(problem.start),
      examples_(problem.examples.size()),
      outputs_(problem.outputs),
      block_rows_(rows_in_block(examples_, std::ssize(left_out_) * outputs_)),
      shape_{problem.width + 1, std::ssize(left_out_) * outputs_},
      weights_(element_count(shape_)),
      earlier_weights_(weights_),
      backend_(open_device({.device = "cpu", .threads = problem.threads})) {
  measure_features(problem);
  for (int64_t first = 0; first < examples_; first += block_rows_)
    blocks_.push_back(block_from(problem, first));
  descending_ = backend_->compile(block_graph(problem, shape_, /*descends=*/true), block_rows_);
  judging_ = backend_->compile(block_graph(problem, shape_, /*descends=*/false), block_rows_);
}

void LinearFits::measure_features(const LinearProblem& problem) {
  const auto count = static_cast<double>(examples_);
  std::vector<double> sums(problem.width), squares(problem.width), deviations;
  for (int64_t row = 0; row < examples_; ++row) {
    for (int64_t i = 0; i < problem.width; ++i) {
      const double value = problem.features[row][i];
      sums[i] += value;
      squares[i] += value * value;
    }
  }
  for (int64_t i = 0; i < problem.width; ++i) {
    const double mean = sums[i] / count;
    means_.push_back(static_cast<float>(mean));
    deviations.push_back(std::sqrt(std::max(0.0, squares[i] / count - mean * mean)));
  }
  // A feature that hardly varies here may vary in new images, or by rounding, and must not be magnified.
  constexpr double kLeastShareOfUsualDeviation = 0.02, kLeastShareOfMean = 0.01;
  const auto width = static_cast<double>(problem.width);
  const double least = kLeastShareOfUsualDeviation * usual_deviation(deviations);
  for (int64_t i = 0; i < problem.width; ++i) {
    const double deviation = std::max({deviations[i], least, kLeastShareOfMean * std::abs(means_[i])});
    scales_.push_back(static_cast<float>(1 / (deviation * std::sqrt(width))));
  }
}

// The bias is the weight of a constant, and so is penalised too: that of a class with no example stays
// finite.
TensorMap LinearFits::block_from(const LinearProblem& problem, int64_t first) const {
  const int64_t models = std::ssize(left_out_);
  Batch batch = {Tensor(DType::F32, {block_rows_, shape_[0]}), std::vector(block_rows_, Batch::kNoExample)};
  Tensor included(DType::F32, {block_rows_, models});
  for (int64_t row = 0; row < std::min(block_rows_, examples_ - first); ++row) {
    const int64_t example = batch.indices[row] = first + row;
    const std::span<const float> given = problem.features[example];
    const std::span<float> scaled = batch.images.values<float>().subspan(row * shape_[0], shape_[0]);
    for (int64_t i = 0; i < problem.width; ++i) scaled[i] = (given[i] - means_[i]) * scales_[i];
    scaled.back() = 1;
    for (int64_t model = 0; model < models; ++model)
      included.values<float>()[row * models + model] = left_out_[model][problem.folds[example]] ? 0 : 1;
  }
  TensorMap inputs = problem.task.targets(batch, problem.examples, outputs_, problem.class_weights);
  inputs[kFeaturesInput] = batch.images;
  inputs[kIncludedInput] = included;
  if (start_ == nullptr) return inputs;
  const std::span<float> logits =
      (inputs[kStartInput] = Tensor(DType::F32, {block_rows_, outputs_})).values<float>();
  for (int64_t row = 0; row < std::min(block_rows_, examples_ - first); ++row)
    start_->apply(problem.features[first + row], logits.subspan(row * outputs_, outputs_));
  return inputs;
}

void LinearFits::load(std::span<const float> weights) {
  Tensor tensor(DType::F32, shape_);
  std::ranges::copy(weights, tensor.values<float>().begin());
  backend_->set_variable(kWeights, tensor);
}

double LinearFits::evaluate(std::span<const float> weights, std::span<float> gradient, double penalty) {
  load(weights);
  std::ranges::fill(gradient, 0);
  add_scaled(gradient, static_cast<float>(penalty), weights);
  double value = penalty / 2 * squared_length(weights);
  for (const TensorMap& block : blocks_) {
    const TensorMap outputs = descending_->run(block);
    const std::span<const float> losses = outputs.at("losses").values<float>();
    value = std::accumulate(losses.begin(), losses.end(), value);
    add_scaled(gradient, 1, outputs.at("gradient").values<float>());
  }
  return value;
}

bool LinearFits::solve(double penalty, double tolerance, const Monitor& monitor) {
  constexpr int64_t kMostMultiplications = 3'000'000'000'000, kFewestSteps = 25, kMostSteps = 2000;
  const int64_t most_steps =
      std::clamp(kMostMultiplications / (examples_ * element_count(shape_)), kFewestSteps, kMostSteps);
  // The solution moves about evenly with the penalty's logarithm.
  std::vector<float> last_move = weights_;
  add_scaled(last_move, -1, std::exchange(earlier_weights_, weights_));
  add_scaled(weights_, 1, last_move);
  last_move = {};
  const auto function = [&](std::span<const float> weights, std::span<float> gradient) {
    monitor.poll_alone();
    return evaluate(weights, gradient, penalty);
  };
  return minimize(function, weights_, {penalty, tolerance, most_steps});
}

LinearFits::Outcomes LinearFits::outcomes() {
  const int64_t models = std::ssize(left_out_);
  Outcomes outcomes = {Matrix(examples_, models, "the losses"), Matrix(examples_, models, "the hits")};
  load(weights_);
  for (int64_t first = 0; first < examples_; first += block_rows_) {
    const TensorMap outputs = judging_->run(blocks_[first / block_rows_]);
    for (const auto& [name, matrix] : {std::pair("losses", &outcomes.losses), {"hits", &outcomes.hits}}) {
      const std::span<const float> values = outputs.at(name).values<float>();
      for (int64_t row = 0; row < std::min(block_rows_, examples_ - first); ++row)
        std::ranges::copy(values.subspan(row * models, models), (*matrix)[first + row].begin());
    }
  }
  return outcomes;
}

LinearModel LinearFits::model(int64_t index) const {
  const int64_t width = std::ssize(means_);
  LinearModel model = {Matrix(outputs_, width, "the classifier's weights")};
  for (int64_t output = 0; output < outputs_; ++output) {
    const auto weight_of = [&](int64_t i) { return weights_[i * shape_[1] + index * outputs_ + output]; };
    double bias = weight_of(width);
    for (int64_t i = 0; i < width; ++i) {
      const double weight = model.weights[output][i] = weight_of(i) * scales_[i];
      bias -= weight * means_[i];
    }
    if (start_ != nullptr) {
      add_scaled(model.weights[output], 1, start_->weights[output]);
      bias += start_->bias[output];
    }
    model.bias.push_back(static_cast<float>(bias));
  }
  return model;
}

}  // namespace resnet
