#include "data/sources/lists/csv.h"

#include <gmock/gmock.h>

namespace resnet {
namespace {

using Cells = std::vector<std::vector<std::string>>;
using testing::ElementsAre;

Cells cells_of(std::string_view text, Delimiter delimiter = Delimiter::Comma) {
  Cells cells;
  for (const CsvRow& row : parse_csv(text, delimiter)) cells.push_back(row.cells);
  return cells;
}

std::vector<int64_t> lines_of(std::string_view text) {
  std::vector<int64_t> lines;
  for (const CsvRow& row : parse_csv(text, Delimiter::Comma)) lines.push_back(row.line);
  return lines;
}

TEST(Csv, OnlyTheGivenDelimiterSplits) {
  EXPECT_EQ(cells_of("a,b;c|d\te", Delimiter::Comma), (Cells{{"a", "b;c|d\te"}}));
  EXPECT_EQ(cells_of("a,b;c|d\te", Delimiter::Semicolon), (Cells{{"a,b", "c|d\te"}}));
  EXPECT_EQ(cells_of("\t\"a\" \t\tb", Delimiter::Tab), (Cells{{"", "a", "", "b"}}));
}

TEST(Csv, ColumnsThatAreLinedUpKeepTheSingleSpacesInTheirCells) {
  EXPECT_EQ(cells_of("  my cat.jpg    big cat  train ", Delimiter::Spaces),
            (Cells{{"my cat.jpg", "big cat", "train"}}));
  EXPECT_EQ(cells_of("7  a.jpg 1", Delimiter::EverySpace), (Cells{{"7", "a.jpg", "1"}}));
}

TEST(Csv, QuotesHoldDelimitersQuotesAndLineEnds) {
  EXPECT_EQ(cells_of(" \"a,b\" , \"say \"\"c\"\"\",\"d\r\ne\""), (Cells{{"a,b", "say \"c\"", "d\r\ne"}}));
}

TEST(Csv, AStrayQuoteIsTextAndSpoilsNoOtherCell) {
  EXPECT_EQ(cells_of("\"a,b\",12\" pizza,\"c\""), (Cells{{"a,b", "12\" pizza", "c"}}));
  EXPECT_EQ(cells_of("\"Best\" cats,\"a\"\nb,c"), (Cells{{"\"Best\" cats", "a"}, {"b", "c"}}));
  EXPECT_EQ(cells_of("a,\"never closed\nb,c"), (Cells{{"a", "\"never closed"}, {"b", "c"}}));
  EXPECT_EQ(cells_of("a,\""), (Cells{{"a", "\""}}));
}

TEST(Csv, CellsAreTrimmedAndEmptyOnesAtTheEndLeftOut) {
  EXPECT_EQ(cells_of(",\u00A0a ,,\" b \",,\n , ,\n"), (Cells{{"", "a", "", "b"}}));
  EXPECT_EQ(cells_of(""), Cells{});
}

TEST(Csv, ARowKnowsTheLineOnWhichItBegins) {
  EXPECT_THAT(lines_of("a\r\nb\rc\n\r\n\nd"), ElementsAre(1, 2, 3, 6));
  EXPECT_THAT(lines_of("\n\"a\r\nb\",c\r\nd"), ElementsAre(2, 4));
  EXPECT_THAT(lines_of("\"a\nb\nc"), ElementsAre(1, 2, 3));
}

TEST(Csv, ASpaceSplitsOnlyBeforeTheLastWord) {
  EXPECT_EQ(cells_of("my photos/1.jpg  7\n\ntitle", Delimiter::LastSpace),
            (Cells{{"my photos/1.jpg", "7"}, {"title"}}));
}

}  // namespace
}  // namespace resnet
