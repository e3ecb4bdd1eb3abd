#include "data/sources/lists/csv.h"

#include <gmock/gmock.h>

#include "support/errors.h"

namespace resnet {
namespace {

using Cells = std::vector<std::vector<std::string>>;
using testing::ElementsAre;

Cells cells_of(std::string_view text, Delimiter delimiter = Delimiter::Comma) {
  Cells cells;
  for (const CsvRow& row : parse_csv(text, delimiter, "a.csv")) cells.push_back(row.cells);
  return cells;
}

std::vector<int64_t> lines_of(std::string_view text) {
  std::vector<int64_t> lines;
  for (const CsvRow& row : parse_csv(text, Delimiter::Comma, "a.csv")) lines.push_back(row.line);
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

TEST(Csv, AStrayQuoteIsRefusedByTheLineOfItsCell) {
  for (const char* rest : {"12\" pizza,c", "\"Best\" cats,a\nb,c", "a,\"never closed\nb,c",
                           "a,\"never closed\nb,\"c\"\n", "a,\""}) {
    EXPECT_THAT(error_of([&] { cells_of(std::string("\"x\r\ny\",z\r\n") + rest); }),
                HasSubstr("a.csv: line 3 has a stray or unclosed quote"))
        << rest;
  }
}

TEST(Csv, CellsAreTrimmedAndEmptyOnesAtTheEndLeftOut) {
  EXPECT_EQ(cells_of(",\u00A0a ,,\" b \",,\n , ,\n"), (Cells{{"", "a", "", "b"}}));
  EXPECT_EQ(cells_of(""), Cells{});
}

TEST(Csv, ARowKnowsTheLineOnWhichItBegins) {
  EXPECT_THAT(lines_of("a\r\nb\rc\n\r\n\nd"), ElementsAre(1, 2, 3, 6));
  EXPECT_THAT(lines_of("\n\"a\r\nb\",c\r\nd"), ElementsAre(2, 4));
  EXPECT_THAT(lines_of("a\rb\nc"), ElementsAre(1, 2, 3));
}

TEST(Csv, ASpaceSplitsOnlyBeforeTheLastWord) {
  EXPECT_EQ(cells_of("my photos/1.jpg  7\n\ntitle", Delimiter::LastSpace),
            (Cells{{"my photos/1.jpg", "7"}, {"title"}}));
}

}  // namespace
}  // namespace resnet
