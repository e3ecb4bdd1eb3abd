// Each kernel against the reference, on seeded random shapes.
#include <gmock/gmock.h>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/everywhere.h"
#include "backends/reference/reference_backend.h"
#include "core/random.h"

namespace resnet {
namespace {

using testing::Contains;

struct ConvShape {
  int64_t batch, height, width, channels, filters, taps_high, taps_wide;
  ConvOptions options;
};

void add_convolution(Case& c, const ConvShape& s) {
  c.batch = s.batch;
  const Value x = c.normal({kBatch, s.height, s.width, s.channels});
  const Value kernel = c.normal({s.taps_high, s.taps_wide, s.channels, s.filters});
  c.check_with_gradients(conv2d(x, kernel, s.options), {x, kernel});
}

class RandomShape : public testing::TestWithParam<int> {
 protected:
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }
  Padding padding_below(int limit) {
    return {between(0, limit - 1), between(0, limit - 1), between(0, limit - 1), between(0, limit - 1)};
  }
  ConvShape any_convolution() {
    const int high = between(1, 5);
    const int wide = between(1, 5);
    return {between(1, 3),
            between(high, 12),
            between(wide, 12),
            between(1, 24),
            between(1, 40),
            high,
            wide,
            {between(1, 3), padding_below(4)}};
  }

  Case c;

 private:
  Random random_{{static_cast<uint64_t>(GetParam())}};
};

TEST_P(RandomShape, ConvolutionsMatch) {
  add_convolution(c, any_convolution());
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(RandomShape, WinogradConvolutionsMatch) {
  add_convolution(c, {between(1, 3),
                      between(11, 20),
                      between(14, 23),
                      between(8, 36),
                      between(8, 36),
                      3,
                      3,
                      {1, padding_below(3)}});
  EXPECT_THAT(kernels_of(c), Contains(testing::MatchesRegex("conv 3x3, winograd [34]")));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(RandomShape, WinogradsTilesOfThreeMatch) {
  const int64_t sides[] = {6, 9};
  add_convolution(c, {between(8, 12),
                      sides[GetParam() % 2],
                      sides[GetParam() / 2 % 2],
                      between(8, 36),
                      between(8, 36),
                      3,
                      3,
                      {1, {1, 1, 1, 1}}});
  EXPECT_THAT(kernels_of(c),
              testing::IsSupersetOf({"conv 3x3, winograd 3", "conv 3x3 input gradient, winograd 3",
                                     "conv 3x3 kernel gradient, winograd 3"}));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(RandomShape, ProductsMatch) {
  const int64_t rows = between(1, 70), depth = between(1, 300), columns = between(1, 90);
  const bool transpose_a = GetParam() % 2 == 1, transpose_b = GetParam() % 4 >= 2;
  const Value a = c.normal(transpose_a ? Shape{depth, rows} : Shape{rows, depth});
  const Value b = c.normal(transpose_b ? Shape{columns, depth} : Shape{depth, columns});
  c.check_with_gradients(matmul(a, b, transpose_a, transpose_b), {a, b});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(RandomShape, PoolsMatch) {
  const int size = between(1, 4);
  const PoolOptions options = {size, between(1, 4), padding_below(size)};
  const Value x = c.normal({kBatch, between(size, 17), between(size, 17), between(1, 40)});
  c.check_with_gradients(max_pool(x, options), {x});
  c.check_with_gradients(avg_pool(x, options), {x});
  EXPECT_TRUE(matches_everywhere(c));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomShape, testing::Range(0, 24));

// Shapes that pass each limit at which a kernel cuts its work.
TEST(CpuKernels, LargeConvolutionsMatch) {
  const Padding one = {1, 1, 1, 1};
  const ConvShape shapes[] = {
      {2, 5, 4, 530, 300, 1, 1, {}},                // slices of depth, chunks and parts of filters
      {3, 41, 37, 20, 18, 1, 1, {}},                // several parts of results
      {1, 61, 58, 3, 20, 7, 7, {2, {3, 3, 3, 3}}},  // a stem
      {2, 9, 10, 70, 33, 3, 3, {2, one}},           // slices that cut through taps
      {2, 13, 14, 40, 48, 1, 1, {2, {}}},           // phases with no taps
      {2, 8, 8, 140, 135, 3, 3, {1, one}},          // Winograd in parts of channels and filters
      {9, 32, 32, 8, 260, 3, 3, {1, one}},          // Winograd's gradient in long runs of tiles
      {3, 30, 70, 9, 17, 3, 3, {1, one}},  // Winograd in several slabs, with rows longer than a TileRow
      {1, 4, 6, 24, 70, 3, 3, {1, one}},   // tiles of 2
  };
  for (const ConvShape& shape : shapes) {
    Case c;
    add_convolution(c, shape);
    EXPECT_TRUE(matches_everywhere(c)) << "shape " << &shape - shapes;
  }
}

// docs/performance.md quotes the recorded errors, which --gtest_output=json shows.
TEST(CpuKernels, WinogradErrorStaysNearFloatRounding) {
  for (const auto& [algorithm, side, stride] :
       {std::tuple("tiles of 4 ", 14, 1), {"tiles of 3 ", 9, 1}, {"direct ", 28, 2}}) {
    Case c;
    add_convolution(c, {2, side, side, 128, 128, 3, 3, {stride, {1, 1, 1, 1}}});
    const TensorMap expected = run_case(*make_reference_backend(), c).outputs;
    for (const auto& [name, actual] : run_case(*make_cpu_backend(), c).outputs) {
      const double error = relative_error(actual, expected.at(name));
      RecordProperty(algorithm + name, testing::PrintToString(error));
      EXPECT_LT(error, 2e-6) << name;
    }
  }
}

}  // namespace
}  // namespace resnet
