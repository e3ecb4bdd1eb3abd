#include <gmock/gmock.h>

#include "features/whitening.h"
#include "support/planted_pairs.h"

namespace resnet {
namespace {

TEST(SimilarPairs, AreThePlantedOnesWithAnyNumberOfThreads) {
  const Matrix rows = rows_with_pairs(2000, 200, 50, 0.7F);
  for (const int threads : {1, 3}) {
    ThreadPool pool(threads);
    const std::vector<SimilarPair> found = similar_pairs(rows, std::vector<int>(2000), 0.55F, pool);
    EXPECT_EQ(found.size(), 50);
    EXPECT_EQ(count_planted(found, rows), 50);
    EXPECT_TRUE(std::ranges::is_sorted(found, std::greater(), &SimilarPair::cosine));
  }
}

TEST(SimilarPairs, ACloserCopyInTheSameGroupHidesNoPairAcrossGroups) {
  Matrix rows = rows_with_pairs(6, 200, 1, 0.7F);
  std::ranges::copy(rows[0], rows[1].begin());
  ThreadPool pool(1);
  std::vector<std::pair<int64_t, int64_t>> found;
  for (const SimilarPair& pair : similar_pairs(rows, std::vector{0, 0, 0, 1, 1, 1}, 0.55F, pool))
    found.emplace_back(pair.first, pair.second);
  EXPECT_THAT(found, testing::ElementsAre(std::pair(0, 3), std::pair(1, 3), std::pair(0, 1)));
}

TEST(Whitening, PartsTheImagesOfAClassAndKeepsCopiesTogether) {
  Matrix rows = rows_with_pairs(400, 100, 1, 0.95F);
  for (int64_t row = 0; row < rows.rows(); ++row) rows[row][0] += row % 2 == 0 ? 3 : -3;
  centre_rows(rows);
  ASSERT_GT(dot(rows[0], rows[2]) / dot(rows[0], rows[0]), 0.8);
  ThreadPool pool(2);
  whiten(rows, pool);
  const std::vector<SimilarPair> found = similar_pairs(rows, std::vector<int>(400), 0.55F, pool);
  EXPECT_EQ(found.size(), 1);
  EXPECT_EQ(count_planted(found, rows), 1);
}

}  // namespace
}  // namespace resnet
