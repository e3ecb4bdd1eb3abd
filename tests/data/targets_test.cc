#include "data/targets.h"

#include <gmock/gmock.h>

#include "data/split.h"

namespace resnet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

template <class T>
std::vector<T> listed(std::span<const T> values) {
  return {values.begin(), values.end()};
}

DataSplit split_of_numbers(const std::vector<std::vector<float>>& rows) {
  DataSplit split = {.targets = Targets(TargetKind::Numbers)};
  for (const std::vector<float>& row : rows) {
    split.targets.add_numbers(row);
    split.keys.push_back(split.size());
  }
  return split;
}

TEST(Targets, ASetIsSortedWithoutRepeatsAndAnEmptyOneIsNotMissing) {
  Targets targets(TargetKind::ClassSet);
  targets.add_classes({4, 1, 4});
  targets.add_missing(Missing::Damaged);
  targets.add_classes({});
  targets.add_classes({4});
  EXPECT_THAT(listed(targets.classes(0)), ElementsAre(1, 4));
  EXPECT_EQ(targets.missing(1), Missing::Damaged);
  EXPECT_TRUE(targets.has(2));
  EXPECT_THAT(listed(targets.classes(2)), IsEmpty());
  EXPECT_THAT(listed(targets.classes(3)), ElementsAre(4));
}

TEST(Targets, NumbersFollowTheirExamplesIntoSubsetsAndConcatenations) {
  const DataSplit split = split_of_numbers({{1, 2}, {3, 4}, {5, 6}});
  const DataSplit joined = concatenation({{}, subset(split, {2}), subset(split, {0})});
  EXPECT_THAT(listed(joined.targets.numbers(0)), ElementsAre(5, 6));
  EXPECT_THAT(listed(joined.targets.numbers(1)), ElementsAre(1, 2));
  EXPECT_THAT(listed(joined.classes_of(0)), IsEmpty());
}

TEST(Targets, AChangedNumberChangesBothFingerprints) {
  const DataSplit split = split_of_numbers({{1}, {2}});
  const DataSplit changed = split_of_numbers({{1}, {2.5}});
  EXPECT_NE(fingerprint_of(split, split.keys), fingerprint_of(changed, changed.keys));
  EXPECT_NE(unordered_fingerprint(split), unordered_fingerprint(changed));
}

}  // namespace
}  // namespace resnet
