#include "data/loader/mixing.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.h"

namespace resnet {
namespace {

constexpr int64_t kRows = 4000, kHeight = 12, kWidth = 9, kPixels = kHeight * kWidth;

// Every pixel of example i has this value.
double grey_of(int64_t example) { return 40 * static_cast<double>(example); }

Batch mixed(const Mixing& mixing, DType dtype) {
  Batch batch = {Tensor(dtype, {kRows, kHeight, kWidth, 1})};
  for (int64_t row = 0; row < kRows; ++row) batch.indices.push_back(row % 4);
  for (int64_t i = 0; i < batch.images.size(); ++i) batch.images.set(i, grey_of(batch.indices[i / kPixels]));
  mix_batch(batch, mixing, 1, 0);
  return batch;
}

TEST(Mixing, TheMiddleOfAnOddRunKeepsItsWholeImage) {
  const Batch batch = mixed({.mixup_alpha = 1, .run = 5}, DType::F32);
  for (int64_t row = 2; row < kRows; row += 5) {
    ASSERT_EQ(batch.mixed_in[row].own_share, 1);
    ASSERT_EQ(batch.images.at(row * kPixels), grey_of(batch.indices[row]));
  }
}

TEST(Mixing, MixupBlendsPixelsAndLabelsByOneShare) {
  for (const DType dtype : {DType::F32, DType::U8}) {
    const Batch batch = mixed({.mixup_alpha = 1, .run = 4}, dtype);
    double moved = 0;
    for (int64_t row = 0; row < kRows; ++row) {
      const auto [partner, own] = batch.mixed_in[row];
      const double other = 1 - own;
      ASSERT_EQ(partner, 3 - batch.indices[row]);
      ASSERT_NEAR(batch.images.at(row * kPixels + row % kPixels),
                  own * grey_of(batch.indices[row]) + other * grey_of(partner),
                  dtype == DType::U8 ? 0.501 : 1e-4);
      moved += other / kRows;
    }
    EXPECT_NEAR(moved, 0.25, 0.01);  // the smaller part of a uniform share
  }
}

TEST(Mixing, CutMixSwapsOneRectangleAndWeighsLabelsByItsArea) {
  const Batch batch = mixed({.cutmix_alpha = 1, .run = 4}, DType::U8);
  double moved = 0;
  for (int64_t row = 0; row < kRows; ++row) {
    int64_t count = 0, top = kHeight, left = kWidth, bottom = 0, right = 0;
    for (int64_t i = 0; i < kPixels; ++i) {
      if (batch.images.at(row * kPixels + i) == grey_of(batch.indices[row])) continue;
      ASSERT_EQ(batch.images.at(row * kPixels + i), grey_of(batch.mixed_in[row].index));
      ++count;
      top = std::min(top, i / kWidth), bottom = std::max(bottom, i / kWidth + 1);
      left = std::min(left, i % kWidth), right = std::max(right, i % kWidth + 1);
    }
    ASSERT_TRUE(count == 0 || count == (bottom - top) * (right - left));
    ASSERT_NEAR(1 - batch.mixed_in[row].own_share, static_cast<double>(count) / kPixels, 1e-6);
    moved += (1 - batch.mixed_in[row].own_share) / kRows;
  }
  EXPECT_GT(moved, 0.2);  // under a half, since the edges clip the rectangle
}

TEST(Mixing, SharesHaveTheMomentsOfABetaDistribution) {
  for (const double alpha : {0.05, 0.2, 1.0, 8.0}) {
    Random random({3});
    constexpr int kDraws = 40'000;
    double mean = 0, variance = 0;
    for (int draw = 0; draw < kDraws; ++draw) {
      const double share = random.symmetric_beta(alpha);
      mean += share / kDraws;
      variance += (share - 0.5) * (share - 0.5) / kDraws;
    }
    EXPECT_NEAR(mean, 0.5, 0.01) << alpha;
    EXPECT_NEAR(variance * 4 * (2 * alpha + 1), 1, 0.03) << alpha;
  }
}

}  // namespace
}  // namespace resnet
