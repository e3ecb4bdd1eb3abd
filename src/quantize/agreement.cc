#include "quantize/agreement.h"

#include <cmath>

#include "tasks/task.h"

namespace resnet {
namespace {

int64_t count_changes(const CheckpointInfo& model, const Matrix& exact, const Matrix& rounded,
                      float magnification) {
  const Task& task = task_named(model.task);
  std::vector<float> logits(exact.columns());
  int64_t changes = 0;
  for (int64_t row = 0; row < exact.rows(); ++row) {
    for (size_t i = 0; i < logits.size(); ++i)
      logits[i] = std::lerp(exact[row][i], rounded[row][i], magnification);
    if (!task.same_answer(logits, exact[row], model)) ++changes;
  }
  return changes;
}

}  // namespace

std::vector<bool> same_answers(const CheckpointInfo& model, const Matrix& exact, const Matrix& rounded) {
  const Task& task = task_named(model.task);
  std::vector<bool> is_same(exact.rows());
  for (int64_t row = 0; row < exact.rows(); ++row)
    is_same[row] = task.same_answer(rounded[row], exact[row], model);
  return is_same;
}

double expected_disagreement(const CheckpointInfo& model, const Matrix& exact, const Matrix& rounded) {
  constexpr float kMagnification = 8;
  const int64_t changes = count_changes(model, exact, rounded, kMagnification) +
                          count_changes(model, exact, rounded, -kMagnification);
  const double scaled_down = static_cast<double>(changes) / (2 * kMagnification);
  return scaled_down / static_cast<double>(exact.rows());
}

double mean_distance(const Matrix& exact, const Matrix& rounded) {
  double sum = 0;
  for (int64_t row = 0; row < rounded.rows(); ++row) {
    double squares = 0;
    for (int64_t i = 0; i < rounded.columns(); ++i) squares += std::pow(rounded[row][i] - exact[row][i], 2);
    sum += std::sqrt(squares);
  }
  return sum / static_cast<double>(rounded.rows());
}

}  // namespace resnet
