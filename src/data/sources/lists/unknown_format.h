#pragma once

#include "data/sources/lists/table.h"

/// Makes a rough table of a file in any format, to see whether it gives the images values. Nothing is trained
/// on such a reading.
namespace resnet {

/// Such as predictions, or the losses of a run.
bool is_table_of_results(const Table& table);

/// Each name of an image begins a row, and the texts up to the next are its cells. Nothing if it is no text.
std::optional<Table> read_any_format(const std::string& path, PathFinder& finder);
/// For a file that is no text: how many images its beginning names.
size_t count_image_names(const std::string& path, PathFinder& finder);

inline constexpr int64_t kCompanionsRead = 400;
/// A row for each of a sample of `files` that is named after an image, with the texts that it holds.
Table read_companions(const std::vector<std::string>& files, PathFinder& finder);

}  // namespace resnet
