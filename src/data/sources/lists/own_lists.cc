#include "data/sources/lists/own_lists.h"

#include "io/output.h"
#include "io/text.h"

namespace resnet {

bool OwnColumns::leaves_open(const CsvRow& row) const {
  if (status) return cell_at(row, labels).empty() && cell_at(row, *status) != kConfirmedStatus;
  const bool is_unknown = unknown && lower_ascii(cell_at(row, *unknown)) == "true";
  return is_unknown || (error && !cell_at(row, *error).empty());
}

std::optional<OwnColumns> columns_of_sheet(const Table& table) {
  const std::optional<size_t> labels = table.find_column("label"), status = table.find_column(kStatusHeading);
  if (!labels || !status) return std::nullopt;
  return OwnColumns{*labels, status};
}

std::optional<OwnColumns> columns_of_predictions(const Table& table) {
  const std::optional<size_t> likeliest = table.find_column("label_1");
  if (!likeliest || !table.find_column("class_1") || !table.find_column("probability_1")) return std::nullopt;
  return OwnColumns{.labels = table.find_column("present").value_or(*likeliest),
                    .error = table.find_column("error"),
                    .unknown = table.find_column("unknown")};
}

bool holds_predictions(const std::string& path) {
  constexpr std::string_view kStart = "file,class_1,label_1,";
  return is_file(path) && first_bytes(FileReader(path), kStart.size()) == kStart;
}

}  // namespace resnet
