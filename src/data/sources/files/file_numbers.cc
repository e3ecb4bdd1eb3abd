#include "data/sources/files/file_numbers.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/lists/numbers.h"

namespace resnet {
namespace {

std::vector<std::string> columns_of(const Listing& listing) {
  return listing.columns.empty() ? std::vector<std::string>{kUnnamedColumn} : listing.columns;
}

/// Also of names, which no list has read.
std::vector<float> numbers_in(std::string_view label, const NumberReader& reader, size_t columns) {
  std::vector<float> numbers;
  while (numbers.size() + 1 < columns) {
    const size_t end = label.find(kBetweenNumbers);
    numbers.push_back(reader.read(label.substr(0, end)));
    label.remove_prefix(end + 1);
  }
  numbers.push_back(reader.read(label));
  if (columns == 1 && std::isnan(numbers[0])) fail("'{}' is no number", label);
  return numbers;
}

}  // namespace

void read_numbers(const DataRequest& request, const Listings& listings, FilesOfSplits& splits,
                  Contents& contents) {
  const Listing& main = listings.splits.begin()->second;
  const std::vector<std::string>& columns = contents.dataset.class_names = columns_of(main);
  for (const Listing& listing : listings.splits | std::views::values) {
    if (are_same_columns(columns_of(listing), columns)) continue;
    fail("{}: has its numbers in {}, and {} in {}; head them alike", listing.origin,
         quote_some(columns_of(listing)), main.origin, quote_some(columns));
  }
  for (auto& [split, files] : splits) {
    NumberReader reader;
    for (const ImageFile& file : files) reader.learn_from(file.class_names.at(0));
    std::vector<Problem> problems;
    for (ImageFile& file : files) {
      try {
        file.numbers = numbers_in(file.class_names.at(0), reader, columns.size());
      } catch (const Error&) {
        problems.push_back(fatal_problem(file.path, "no_number",
                                         fmt::format("its label '{}' is not clearly a number; correct that, "
                                                     "or give a list of numbers with --train_csv",
                                                     file.class_names[0])));
      }
    }
    add_problems(contents, request, split, std::move(problems));
  }
}

void account_for_fractions(const std::set<std::string>& labels, const std::string& origin) {
  constexpr int64_t kMostFractionsAsClasses = 10;
  std::vector<std::string> fractions;
  std::ranges::copy_if(labels, std::back_inserter(fractions), is_fraction);
  if (std::ssize(fractions) > kMostFractionsAsClasses)
    fail(
        "{}: its labels are numbers, such as {}; pass --task regression to predict them, or --task "
        "multiclass to "
        "make each a class",
        origin, quote_some(fractions));
  if (!fractions.empty())
    notice("{}: labels such as '{}' are taken for classes; --task regression predicts them as numbers",
           origin, fractions[0]);
}

}  // namespace resnet
