#pragma once

#include "data/sources/files/listing.h"
#include "data/sources/lists/path_finder.h"

/// Lists of images and their labels: tables with any columns, as text or JSON.
namespace resnet {

struct ListContents {
  enum class Verdict {
    NoImages,    ///< no column names files that are there
    NoLabels,    ///< it has images, and nothing beside them
    Ambiguous,   ///< the columns can be read in several ways
    Unreadable,  ///< for its encoding or a stray quote
    Labelled,
  };
  std::string path;
  Verdict verdict = Verdict::NoImages;
  std::string refusal;    ///< unless it is labelled: the file, the cause and the way out
  bool is_table = false;  ///< it has rows of several cells, or is a spreadsheet
  bool has_label_heading = false;
  /// By what its split column or its images' folders say. Without either, all is under the list's own split.
  std::map<Split, Listing> parts;

  /// The parts of a training list. Of another, only the rows for `own`, or all if it has one part.
  std::map<Split, Listing> parts_for(Split own);
  /// The rows for `own` alone.
  Listing whole(Split own) { return std::move(parts_for(own)[own]); }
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
  /// Reads only the first rows. True also if it cannot be read, so that it is not passed over.
  bool may_name_images(const std::string& path);

  /// Whether the user has said which column is which, and so that there is a list.
  bool columns_are_named() const;
  /// Whether a list that was read has said which of its rows are for which split.
  bool has_split_column() const { return has_split_column_; }

 private:
  PathFinder finder_for(const std::string& list);

  const DataRequest& request_;
  std::string root_;
  ImageIndexes indexes_;
  bool has_split_column_ = false;
};

}  // namespace resnet
