#pragma once

#include "data/sources/lists/table.h"

/// The lists that we write ourselves, whose columns need no guess.
namespace resnet {

/// Of the sheet of `resnet label`.
inline constexpr const char* kStatusHeading = "label_status";
inline constexpr const char* kConfirmedStatus = "confirmed";

struct OwnColumns {
  size_t labels = 0;  ///< with semicolons between several
  std::optional<size_t> status, error, unknown;

  /// Whether the row gives no answer, as opposed to the answer that no label applies.
  bool leaves_open(const CsvRow& row) const;
};

std::optional<OwnColumns> columns_of_sheet(const Table& table);
/// For the output of `predict --csv`.
std::optional<OwnColumns> columns_of_predictions(const Table& table);
bool holds_predictions(const std::string& path);

}  // namespace resnet
