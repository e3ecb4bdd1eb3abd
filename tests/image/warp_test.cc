#include <algorithm>
#include <set>

#include "image/transforms/view.h"
#include "support/errors.h"

namespace resnet {
namespace {

constexpr ImageShape kPhoto = {60, 90, 1}, kInput = {40, 40, 1};

/// Black, but for one pixel.
Image dot_at(int y, int x) {
  Image image(kPhoto);
  std::fill_n(image.row(0), kPhoto.values(), 0);
  image.row(y)[x] = 255;
  return image;
}

std::vector<uint8_t> warped(const Image& image, uint64_t seed) {
  const InputRecipe recipe = {with_resize_mode(cifar10_preprocessing(kInput), ResizeMode::Squash),
                              {.warp = true}};
  Random random({seed});
  std::vector<uint8_t> pixels(kInput.values());
  render(image, training_view(kPhoto, {}, recipe, random), recipe.preprocessing,
         std::as_writable_bytes(std::span(pixels)));
  return pixels;
}

TEST(Warp, KeepsEvenTheOutermostPixelsInSight) {
  for (const int y : {0, kPhoto.height - 1}) {
    for (const int x : {0, kPhoto.width - 1}) {
      for (uint64_t seed = 0; seed < 100; ++seed) EXPECT_GT(std::ranges::max(warped(dot_at(y, x), seed)), 10);
    }
  }
}

TEST(Warp, MovesTheMiddleAlongBothAxes) {
  std::set<int64_t> rows, columns;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const std::vector<uint8_t> pixels = warped(dot_at(kPhoto.height / 2, kPhoto.width / 2), seed);
    const int64_t brightest = std::ranges::max_element(pixels) - pixels.begin();
    rows.insert(brightest / kInput.width);
    columns.insert(brightest % kInput.width);
  }
  EXPECT_GE(rows.size(), 5);
  EXPECT_GE(columns.size(), 5);
}

}  // namespace
}  // namespace resnet
