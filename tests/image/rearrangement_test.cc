#include "image/transforms/rearrangement.h"

#include <set>
#include <string>

#include "image/transforms/color_jitter.h"
#include "support/errors.h"

namespace resnet {
namespace {

using testing::UnorderedElementsAre;

std::string rearranged(const std::string& pixels, const ImageShape& shape, const Rearrangement& how) {
  std::string result = pixels;
  rearrange(std::as_bytes(std::span(pixels)), shape, how, std::as_writable_bytes(std::span(result)));
  return result;
}

/// Of the square whose rows are ab and cd.
std::vector<std::string> views_of_square(const Symmetries& symmetries) {
  std::vector<std::string> views;
  for (const Rearrangement& how : combinations(symmetries))
    views.push_back(rearranged("abcd", {2, 2, 1}, how));
  return views;
}

TEST(Rearrangement, SymmetriesCombineIntoTheirWholeGroupAndNoMore) {
  EXPECT_THAT(views_of_square({}), UnorderedElementsAre("abcd"));
  EXPECT_THAT(views_of_square({.horizontal_flip = true}), UnorderedElementsAre("abcd", "badc"));
  EXPECT_THAT(views_of_square({.vertical_flip = true}), UnorderedElementsAre("abcd", "cdab"));
  EXPECT_THAT(views_of_square({.horizontal_flip = true, .vertical_flip = true}),
              UnorderedElementsAre("abcd", "badc", "cdab", "dcba"));
  EXPECT_THAT(views_of_square({.quarter_turns = true}), UnorderedElementsAre("abcd", "cadb", "dcba", "bdac"));
  const std::vector<std::string> all = views_of_square({.vertical_flip = true, .quarter_turns = true});
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 8);
}

TEST(Rearrangement, MovesWholePixelsAndMirrorsIntoAShiftsGap) {
  EXPECT_EQ(rearranged("aAbBcCdDeEfF", {2, 3, 1}, {.flip_horizontally = true}), "cCbBaAfFeEdD");
  EXPECT_EQ(rearranged("abcd", {1, 4, 1}, {.shift = 1}), "babc");
  EXPECT_EQ(rearranged("abcd", {4, 1, 1}, {.shift = -2}), "cdcb");
  EXPECT_THAT(error_of([] { rearranged("abcdef", {2, 3, 1}, {.transpose = true}); }),
              HasSubstr("not square"));
}

TEST(ColorJitter, ScalesAPlainGreyOverItsWholeRangeAndNoFurther) {
  Image grey({1, 1, 3});
  std::fill_n(grey.row(0), 3, 100);
  std::set<int> levels;
  Random random({1});
  for (int draw = 0; draw < 2000; ++draw) levels.insert(color_jitter(grey, 0.3, random).row(0)[0]);
  EXPECT_EQ(*levels.begin(), 70);
  EXPECT_EQ(*levels.rbegin(), 129);  // levels are rounded down
}

}  // namespace
}  // namespace resnet
