#pragma once

#include <set>

#include "data/sources/files/listing.h"
#include "data/sources/lists/path_finder.h"

/// Lists of images and their labels: tables with any columns, as text or JSON.
namespace resnet {

struct ListContents {
  enum class Verdict {
    NoImages,           ///< no column names files that are there
    NoLabels,           ///< it has images, and nothing beside them
    Ambiguous,          ///< the columns can be read in several ways
    Unreadable,         ///< for its encoding or a stray quote
    LabelledByFolders,  ///< it gives only the split, and its images lie in class folders
    Labelled,
  };
  std::string path;
  Verdict verdict = Verdict::NoImages;
  std::string refusal;    ///< unless it is labelled: the file, the cause and the way out
  bool is_table = false;  ///< it has rows of several cells, or is a spreadsheet
  bool has_label_heading = false;
  bool is_harmless = false;  ///< as in `Columns`
  /// By what its split column or its images' folders say. Without either, all is under the list's own split.
  std::map<Split, Listing> parts;

  /// The parts of a training list. Of another, only the rows for `own`, or all if it has one part.
  std::map<Split, Listing> parts_for(Split own);
  bool is_labelled() const { return verdict == Verdict::Labelled; }
};

/// Reads the lists of one data set, and keeps what it learns of the folders on the way.
class ListReader {
 public:
  /// Paths are relative to their list, or failing that to `root`, which may be empty.
  ListReader(const DataRequest& request, std::string root);

  /// `split` is what the list's name or flag says. Throws Error unless the list is labelled.
  ListContents read(const std::string& path, Split split);
  /// For a file that may be no list at all.
  ListContents try_reading(const std::string& path, std::optional<Split> split);
  PathFinder finder_for(const std::string& list);

  /// Whether `read` has read a list for the split.
  bool has_given(Split split) const { return given_.contains(split); }
  /// Whether a list that was read has said which of its rows are for which split.
  bool has_split_column() const { return has_split_column_; }

 private:
  const DataRequest& request_;
  std::string root_;
  ImageIndexes indexes_;
  std::set<Split> given_;
  bool has_split_column_ = false;
};

}  // namespace resnet
