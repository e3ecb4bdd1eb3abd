#include "train/probe/two_samples.h"

#include <cmath>
#include <vector>

namespace resnet {

// The score sums the similarities within each set, less those between the sets. If the sets are alike, each
// term is as likely to be negative as positive, so the terms' squares give the sum's variance.
double two_sample_score(const Matrix& similarities, std::span<const uint64_t> keys,
                        std::span<const int64_t> first, std::span<const int64_t> second) {
  if (first.size() < 2 || second.size() < 2) return 0;
  std::vector<int64_t> examples(first.begin(), first.end());
  examples.insert(examples.end(), second.begin(), second.end());
  std::vector<double> weights(first.size(), 1 / static_cast<double>(first.size()));
  weights.resize(examples.size(), -1 / static_cast<double>(second.size()));
  const auto count = static_cast<double>(examples.size());

  // What both sets share is taken out, without the bias that an example's likeness to itself would bring
  // (Székely and Rizzo 2014).
  std::vector<double> row_means(examples.size());
  double grand_mean = 0;
  for (size_t i = 0; i < examples.size(); ++i) {
    for (size_t j = 0; j < examples.size(); ++j) {
      if (j != i) row_means[i] += similarities[examples[i]][examples[j]] / (count - 2);
    }
    grand_mean += row_means[i] / (count - 1);
  }

  double sum = 0, variance = 0;
  for (size_t i = 0; i < examples.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (!keys.empty() && keys[examples[i]] == keys[examples[j]]) continue;
      const double centred =
          similarities[examples[i]][examples[j]] - row_means[i] - row_means[j] + grand_mean;
      const double term = weights[i] * weights[j] * centred;
      sum += term;
      variance += term * term;
    }
  }
  return variance > 0 ? sum / std::sqrt(variance) : 0;
}

}  // namespace resnet
