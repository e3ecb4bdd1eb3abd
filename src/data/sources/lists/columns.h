#pragma once

#include "data/dataset.h"
#include "data/sources/lists/own_lists.h"

/// Which columns of a list hold the labels, the splits and the groups.
namespace resnet {

struct SplitColumn {
  size_t column = 0;
  /// For one of true and false, such as is_valid: what each means.
  std::optional<std::pair<Split, Split>> if_true_and_false;
};

struct Columns {
  std::vector<size_t> labels;
  /// Each of those is headed by a class, and marks its images. Else their cells name classes.
  bool are_one_hot = false;
  /// Where an image may have several labels: the characters between those of one cell, and whether one-hot
  /// columns write a 0 where they mean no.
  std::string separators;
  bool spell_out_absence = false;
  bool has_label_heading = false;
  std::optional<SplitColumn> split;
  std::optional<size_t> group;
  std::optional<OwnColumns> own;
  size_t count = 0;  ///< that a row may have
  /// Set if there is no label column, or it is not clear which it is.
  std::string refusal;
  bool are_ambiguous = false;
  /// All beside the images seem to be credits, sizes or boxes.
  bool are_harmless = false;
};

/// Whether values under such a heading or key are unlikely to be labels, as those of credits, sizes and
/// boxes.
bool is_harmless_heading(std::string_view heading);

/// `model_columns` are the numbers that a model to be scored predicts.
Columns find_columns(const Table& table, const DataOptions& options,
                     std::span<const std::string> model_columns = {});

/// Such as "paths in 'id', labels in 'breed'".
std::string describe(const Columns& columns, const Table& table);

}  // namespace resnet
