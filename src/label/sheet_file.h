#pragma once

#include "io/writer_lock.h"
#include "label/collection.h"

namespace resnet::label {

/// The one writer of a sheet.
class SheetFile {
 public:
  /// Make it before the sheet is read. Throws Error if another process has the file, or it is of another
  /// kind.
  explicit SheetFile(std::string path);

  const std::string& path() const { return path_; }
  /// Writes it whole. `guesses` are by image, or empty. Throws Error if another program has changed it.
  void save(const Collection& collection, const Labels& labels,
            const std::vector<std::vector<int32_t>>& guesses);

 private:
  std::optional<uint64_t> current_version() const;

  std::string path_;
  WriterLock lock_;
  std::optional<uint64_t> version_;  ///< as we last saw it
};

}  // namespace resnet::label
