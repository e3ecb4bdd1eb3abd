#pragma once

#include <string>
#include <vector>

#include "data/dataset.h"
#include "io/output.h"

/// The CSV file of `resnet label`. It is a list that training reads, with columns for the work in hand.
namespace resnet {

enum class LabelStatus : uint8_t { Open, Skipped, Confirmed };

std::string_view name_of(LabelStatus status);

struct SheetRow {
  std::string path;
  LabelStatus status = LabelStatus::Open;
  std::vector<std::string> labels;  ///< what a person has confirmed
  std::vector<std::string> guess;   ///< the model's, which is never read back
  Split split = Split::Train;
  std::string group;
};

extern const OutputKind kLabelSheet;

/// The rows of a sheet, or of any other list of labelled images. `root` is a further place for paths to
/// begin. Throws Error if its columns are not clear.
std::vector<SheetRow> read_sheet(const std::string& path, const DataOptions& options,
                                 const std::string& root);

/// Throws Error unless `path` is absent, or is a sheet that `SheetText` would replace without loss.
void require_own_sheet(const std::string& path);

/// Throws Error, with the cause, unless a sheet can hold a class of this name beside the `others`.
void require_writable_class(const std::string& name, const std::vector<std::string>& others);

/// A sheet's text, row by row. The paths are written as they are given.
class SheetText {
 public:
  struct Layout {
    bool has_splits = false, has_groups = false;
  };
  explicit SheetText(Layout layout);

  void add(const SheetRow& row);
  const std::string& text() const { return text_; }

 private:
  Layout layout_;
  std::string text_;
};

}  // namespace resnet
