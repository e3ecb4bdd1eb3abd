#include "data/leaks.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.h"

namespace resnet {
namespace {

constexpr double kHeldOut = 0.1;

std::vector<uint64_t> keys_from(uint64_t first, int count) {
  std::vector<uint64_t> keys(count);
  for (uint64_t& key : keys) key = mix_bits(first++);
  return keys;
}

TrainedImages run_on(std::vector<uint64_t> keys) {
  std::erase_if(keys, [](uint64_t key) { return falls_in_hold_out(key, kHeldOut); });
  return TrainedImages::of(std::move(keys), kHeldOut);
}

TEST(Leaks, ARunTooLargeToListIsStillKnownByItsHoldOut) {
  const std::vector<uint64_t> keys = keys_from(1, 200'000);
  const TrainedImages run = run_on(keys);
  ASSERT_FALSE(run.complete);
  const std::vector<bool> trained = trained_earlier(keys, {run});
  for (size_t i = 0; i < keys.size(); ++i) ASSERT_NE(trained[i], falls_in_hold_out(keys[i], kHeldOut));
}

TEST(Leaks, AStrayCopyDoesNotCondemnOtherImages) {
  const TrainedImages run = run_on(keys_from(1, 200'000));
  std::vector<uint64_t> others = keys_from(1'000'000, 1000);
  others.push_back(run.keys[0]);
  EXPECT_EQ(std::ranges::count(trained_earlier(others, {run}), true), 1);
}

TEST(Leaks, TheRecordKeepsEveryStage) {
  const Provenance written = {.trained = run_on(keys_from(1, 50)),
                              .earlier = {run_on(keys_from(100, 70'000 * 2))}};
  const Provenance read = parse_provenance(serialize_provenance(written));
  EXPECT_EQ(read.trained.keys, written.trained.keys);
  ASSERT_EQ(read.earlier.size(), 1);
  EXPECT_EQ(read.earlier[0].keys, written.earlier[0].keys);
  EXPECT_FALSE(read.earlier[0].complete);
}

TEST(Leaks, ARecordWithOnlyASampleTakesThatForItsTrainingImages) {
  const Provenance read =
      parse_provenance(R"({"label_offset":1,"sample":[3,5],"validation_fraction":0.25,"version":1})");
  EXPECT_EQ(read.label_offset, 1);
  EXPECT_EQ(read.trained.keys, (std::vector<uint64_t>{3, 5}));
  EXPECT_TRUE(read.trained.complete);
  EXPECT_EQ(read.trained.held_out, 0.25);
}

}  // namespace
}  // namespace resnet
