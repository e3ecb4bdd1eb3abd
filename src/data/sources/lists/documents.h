#pragma once

#include <optional>

#include "data/sources/lists/csv.h"

/// Adapters from the label files that are no delimited text to the rows of a table.
namespace resnet {

struct Document {
  /// Only a workbook has several. JSON of a shape that we do not know has no rows below its header.
  std::vector<std::vector<CsvRow>> sheets;
  /// Its labels are those of boxes or outlines, and not of whole images.
  bool has_boxes = false;
};

/// A workbook, CVAT's XML, CUB's numbered lists, or JSON: lines or an array of objects, one object from files
/// to labels, or the form of COCO, FiftyOne, Label Studio or Vertex AI. A list in a cell has semicolons
/// between its items. For any other file it sets `text`. Throws Error if the file is damaged or past a limit.
std::optional<Document> read_document(const std::string& path, std::string& text);

}  // namespace resnet
