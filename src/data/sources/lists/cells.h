#pragma once

#include "data/sources/lists/columns.h"

/// What the cells of a list say, once it is known what its columns are for.
namespace resnet {

/// A path such as train/1.jpg names none. Vertex AI's unassigned rows are free to be trained on.
std::optional<Split> split_named_by(const std::string& cell);

/// None if the row has no label.
std::vector<std::string> labels_in(const CsvRow& row, const Columns& columns, const Table& table);
/// The same where an image may have any number of labels. Nothing if the row leaves one of them open.
std::optional<std::vector<std::string>> label_set_in(const CsvRow& row, const Columns& columns,
                                                     const Table& table);
/// What the columns of labels are called, where they hold numbers.
std::vector<std::string> headings_of_numbers(const Columns& columns, const Table& table);
std::optional<Split> split_in(const CsvRow& row, const SplitColumn& column);

}  // namespace resnet
