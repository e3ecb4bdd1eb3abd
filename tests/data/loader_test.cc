#include "data/loader/loader.h"

#include <fmt/core.h>
#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/random.h"
#include "data/loader/sampler.h"
#include "io/file.h"
#include "support/errors.h"
#include "support/notices.h"

namespace resnet {
namespace {

struct NoiseSource : Source {
  Example read(int64_t index) const override {
    if (failures_left-- > 0) throw IoError("the disk is away");
    if (damaged.contains(index)) return {.file = "no image"};
    Image image({20, 30, 3});
    Random random({static_cast<uint64_t>(index)});
    std::generate_n(image.row(0), image.shape().values(), [&] { return random.below(256); });
    return {.file = encode_jpeg(image, 90)};
  }
  std::string name(int64_t index) const override { return fmt::format("photo {}", index); }

  std::set<int64_t> damaged;
  mutable std::atomic<int> failures_left = 0;
};

class Loading : public testing::Test {
 protected:
  Loading() {
    for (int index = 0; index < 50; ++index) split_.targets.add_class(index % 5);
  }

  // The bytes of the images and indices of `count` examples from `position` on, a row each.
  std::vector<std::string> rows(int64_t position, int count, int batch_size, int threads, uint64_t seed = 0) {
    Loader loader(split_, {recipe_.preprocessing, batch_size, threads},
                  {recipe_.augmentation, seed, position});
    std::vector<std::string> all;
    while (std::ssize(all) < count) {
      const Batch batch = loader.next().value_or(Batch());
      const size_t size = batch.images.bytes().size() / batch_size;
      const auto* bytes = reinterpret_cast<const char*>(batch.images.bytes().data());
      for (int row = 0; row < batch_size; ++row)
        all.push_back(std::string(bytes + row * size, size) + static_cast<char>(batch.indices[row]));
    }
    all.resize(count);
    return all;
  }

  std::shared_ptr<NoiseSource> source_ = std::make_shared<NoiseSource>();
  DataSplit split_ = {source_};
  InputRecipe recipe_ = input_recipe(InputStyle::Own, {12, 12}, std::nullopt);
  Notices notices_;
};

TEST_F(Loading, AnExampleDependsOnSeedAndPositionAloneEvenWhereOneIsReplaced) {
  source_->damaged = {3, 17};
  const std::vector<std::string> whole = rows(0, 130, 8, 1);
  EXPECT_TRUE(rows(0, 130, 5, 7) == whole);
  EXPECT_TRUE(rows(41, 89, 16, 2) == std::vector(whole.begin() + 41, whole.end()));
  EXPECT_FALSE(rows(0, 130, 8, 1, 1) == whole);
  EXPECT_THAT(notices_.lines(), testing::UnorderedElementsAre(HasSubstr("photo 3"), HasSubstr("photo 17")));
}

TEST_F(Loading, AlternatingFlipsShowEachImageBothWaysInTwoEpochs) {
  recipe_.augmentation = {.flip = true, .alternates_flips = true};
  const int count = static_cast<int>(split_.size());
  const std::vector<std::string> seen = rows(0, 4 * count, 10, 2);
  std::map<std::string, int> times;
  for (int row = 0; row < 2 * count; ++row) ++times[seen[row]];
  EXPECT_EQ(times.size(), 2 * count);
  for (int row = 2 * count; row < 4 * count; ++row) ++times[seen[row]];
  EXPECT_THAT(times, testing::Each(testing::Pair(testing::_, 2)));
}

TEST_F(Loading, ASinglePassGivesEachUsableExampleOnceAndPadsTheRest) {
  source_->damaged = {9};
  Loader loader(split_, {recipe_.preprocessing, 16, 3});
  std::vector<int64_t> seen;
  while (const std::optional<Batch> batch = loader.next()) {
    for (int row = 0; row < 16; ++row) {
      if (batch->indices[row] >= 0) seen.push_back(batch->indices[row]);
    }
  }
  std::vector<int64_t> expected(50);
  std::iota(expected.begin(), expected.end(), 0);
  std::erase(expected, 9);
  EXPECT_EQ(seen, expected);
  EXPECT_EQ(loader.skipped(), 1);
}

TEST_F(Loading, TheTenthUnusableExampleStopsTraining) {
  source_->damaged = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ(error_of([&] { rows(0, 50, 10, 2); }), "no error");
  source_->damaged.insert(9);
  EXPECT_THAT(error_of([&] { rows(0, 50, 10, 2); }), HasSubstr("--max_bad_fraction"));
}

TEST_F(Loading, AClassLeftWithoutImagesStopsTraining) {
  std::vector<int32_t> classes(50);
  classes[11] = 1;
  split_.targets = Targets::of_classes(classes);
  source_->damaged = {11};
  EXPECT_THAT(error_of([&] { rows(0, 50, 10, 2); }), HasSubstr("photo 11: with this one, its class has no"));
}

TEST_F(Loading, AReadErrorIsRetriedAndNeverReplaced) {
  const std::vector<std::string> expected = rows(0, 4, 4, 1);
  source_->failures_left = 1;
  EXPECT_TRUE(rows(0, 4, 4, 1) == expected);
  source_->failures_left = 1000;
  EXPECT_THAT(error_of([&] { rows(0, 1, 1, 1); }), HasSubstr("the disk is away"));
}

TEST(Sampler, EachEpochIsANewShuffleOfTheWholeSet) {
  for (const int64_t count : {1, 2, 3, 64, 65, 1000}) {
    std::vector<int64_t> all(count), first, second;
    std::iota(all.begin(), all.end(), 0);
    for (const int64_t position : all) {
      first.push_back(shuffled_index(count, 5, position));
      second.push_back(shuffled_index(count, 5, count + position));
    }
    EXPECT_TRUE(std::ranges::is_permutation(first, all) && std::ranges::is_permutation(second, all)) << count;
    EXPECT_TRUE(count < 64 || first != second) << count;
  }
}

TEST(Sampler, TheFirstBatchComesFromAllOverALargeSet) {
  std::vector<int> tenths(10);
  for (int position = 0; position < 1000; ++position)
    ++tenths[shuffled_index(1'300'000, 0, position) / 130'000];
  for (const int count : tenths) EXPECT_NEAR(count, 100, 35);
}

TEST(Sampler, AnyCountWindowAndSeedGiveEachExampleOnceAnEpoch) {
  Random random({5});
  for (int trial = 0; trial < 300; ++trial) {
    const int64_t count = 1 + random.below(trial % 2 == 0 ? 70 : 5000), window = random.below(count + 9);
    const uint64_t seed = random.bits();
    const int64_t epoch = random.below(1000);
    std::vector<int64_t> seen(count), all(count);
    for (int64_t i = 0; i < count; ++i) seen[i] = windowed_index(count, window, seed, epoch * count + i);
    std::ranges::sort(seen);
    std::iota(all.begin(), all.end(), 0);
    ASSERT_TRUE(seen == all) << count << " in windows of " << window << " with seed " << seed;
  }
}

TEST(Sampler, AWindowDrawsOnSomeDozensOfStretches) {
  std::set<int64_t> hundreds;
  for (int64_t position = 0; position < 2000; ++position)
    hundreds.insert(windowed_index(1'000'000, 6400, 1, position) / 100);
  EXPECT_THAT(hundreds.size(), testing::AllOf(testing::Ge(60), testing::Le(130)));
}

}  // namespace
}  // namespace resnet
