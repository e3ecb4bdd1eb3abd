// time_pair_search ROWS COSINE: times the search of `check --pretrained` among random features of 512 values,
// with 1,000 pairs of that cosine planted in them.
#include <fmt/core.h>

#include "../support/planted_pairs.h"
#include "core/clock.h"
#include "features/whitening.h"

int main(int argc, char** argv) {
  using namespace resnet;
  if (argc != 3) return 2;
  constexpr int64_t kWidth = 512, kPairs = 1000;
  constexpr float kLeastCosine = 0.5;
  Matrix rows = rows_with_pairs(std::stoll(argv[1]), kWidth, kPairs, std::stof(argv[2]));
  ThreadPool pool;
  const Clock::time_point began = Clock::now();
  whiten(rows, pool);
  const std::vector<SimilarPair> found =
      similar_pairs(rows, std::vector<int>(rows.rows()), kLeastCosine, pool);
  fmt::print("{:.2f} s, {} of {} pairs found\n", seconds_since(began), count_planted(found, rows), kPairs);
  return 0;
}
