#include "data/sources/lists/numbers.h"

#include <gmock/gmock.h>

#include <cmath>

#include "support/errors.h"

namespace resnet {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<float> read_column(const std::vector<std::string>& cells) {
  NumberReader reader;
  for (const std::string& cell : cells) reader.learn_from(cell);
  std::vector<float> numbers(cells.size());
  std::ranges::transform(cells, numbers.begin(), [&](const std::string& cell) { return reader.read(cell); });
  return numbers;
}

TEST(NumberReader, TakesEitherDecimalMarkSignsAndExponents) {
  EXPECT_THAT(read_column({"1.5", "2,25", "-3", "−0,5", "+4", ".5", "1e-3", "2,5E2", "0,125", "7."}),
              ElementsAre(1.5, 2.25, -3, -0.5, 4, 0.5, 1e-3F, 250, 0.125, 7));
}

TEST(NumberReader, OtherCellsTellWhatThreeDigitsMean) {
  EXPECT_THAT(read_column({"1.125"}), ElementsAre(1.125));
  EXPECT_THAT(read_column({"1,125", "2,5"}), ElementsAre(1.125, 2.5));
  EXPECT_THAT(read_column({"1,125", "2,000.5"}), ElementsAre(1125, 2000.5));
  EXPECT_THAT(read_column({"1,125", "2,000,000"}), ElementsAre(1125, 2e6));
  EXPECT_THAT(read_column({"1.125", "2.000,5"}), ElementsAre(1125, 2000.5));
}

TEST(NumberReader, StopsWhereTheyDoNot) {
  for (const std::vector<std::string>& cells :
       {std::vector<std::string>{"1,125"}, {"1,125", "7"}, {"1,125", "2.5"}, {"1.125", "2,5"}})
    EXPECT_THAT(error_of([&] { read_column(cells); }), HasSubstr("may mean 1.125 or 1125")) << cells.back();
}

TEST(NumberReader, RefusesUnitsWordsAndWhatFloatsCannotHold) {
  for (const char* cell : {"5 kg", "5%", "$5", "high", "1-2", "<5", "--5", "-", "inf", "1e39", "0x10",
                           "12.03.2020", "1,23,4", ","})
    EXPECT_THAT(error_of([&] { read_column({cell}); }), HasSubstr("is no number")) << cell;
}

TEST(NumberReader, AnEmptyCellIsNaN) {
  for (const float number : read_column({"", "NA", "#N/A", "nan"})) EXPECT_TRUE(std::isnan(number));
}

}  // namespace
}  // namespace resnet
