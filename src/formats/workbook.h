#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace resnet {

/// The cells of each row that has any, by the row's number.
using Sheet = std::map<int64_t, std::vector<std::string>>;

/// The sheets of an Excel workbook (.xlsx), as text. A formula gives the value that it had when it was saved.
/// Throws Error if the file is damaged, or its parts or its cells unpack to more than `max_bytes`.
std::vector<Sheet> read_workbook(const std::string& path, int64_t max_bytes);

}  // namespace resnet
