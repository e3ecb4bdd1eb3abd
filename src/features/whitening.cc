#include "features/whitening.h"

#include <algorithm>

namespace resnet {
namespace {

/// The lower triangle, from rows that are spread evenly, and shrunk towards the identity.
Matrix covariance_of(const Matrix& rows, ThreadPool& pool) {
  constexpr int64_t kMostSamples = 4096;
  const int64_t width = rows.columns();
  const int64_t samples = std::min(rows.rows(), kMostSamples);
  Matrix columns(width, samples, "a sample of the features");
  for (int64_t sample = 0; sample < samples; ++sample) {
    const std::span<const float> row = rows[sample * rows.rows() / samples];
    for (int64_t i = 0; i < width; ++i) columns[i][sample] = row[i];
  }
  Matrix covariance(width, width, "the features' covariances");
  pool.for_each(width, [&](int64_t i, int /*thread*/) {
    for (int64_t j = 0; j <= i; ++j)
      covariance[i][j] = dot(columns[i], columns[j]) / static_cast<float>(samples);
  });

  // Without one sample's share of the variance, the difference between two copies would be a direction of its
  // own, and be magnified. A tenth of the mean variance does the same for noise.
  constexpr float kShareOfMeanVariance = 0.1F, kLeastVariance = 1e-20F;
  float variance = kLeastVariance;
  for (int64_t i = 0; i < width; ++i) variance += covariance[i][i];
  const float shrinkage =
      variance * (1 / static_cast<float>(samples) + kShareOfMeanVariance / static_cast<float>(width));
  for (int64_t i = 0; i < width; ++i) covariance[i][i] += shrinkage;
  return covariance;
}

}  // namespace

void whiten(Matrix& rows, ThreadPool& pool) {
  Matrix factor = covariance_of(rows, pool);
  factor_by_cholesky(factor);
  pool.for_each(rows.rows(), [&](int64_t row, int /*thread*/) {
    substitute_forward(factor, rows[row]);
    scale_to_unit_length(rows[row]);
  });
}

}  // namespace resnet
