#pragma once

#include <optional>
#include <set>
#include <string>

#include "io/file.h"
#include "io/writer_lock.h"
#include "report/results.h"

namespace resnet {

/// The writer's side of a model_dir. It replaces and deletes only files that resnet wrote.
class RunFolder {
 public:
  /// Folders of TensorBoard events: from the trainer's evaluations, and from `eval --watch`.
  static constexpr const char* kEvalEvents = "eval";
  static constexpr const char* kWatchEvents = "watch";
  static constexpr const char* kResultsFile = "results.tsv";
  static constexpr const char* kSettingsFileName = "settings.yaml";

  /// Locks the folder if it exists, and creates nothing. Throws Error if another trainer has it.
  /// Without `locks`, it is for a process that only reads there, or that adds results beside the trainer.
  explicit RunFolder(std::string path, bool locks = true);

  const std::string& path() const { return path_; }

  /// Creates and locks the folder if need be, and checks that all its outputs can be written.
  void claim();
  /// Deletes what earlier runs wrote.
  void clean() const;
  /// Renames the checkpoints past `step`, which could not be read, so that they are neither used nor lost.
  void set_aside_after(int64_t step) const;
  /// Deletes checkpoints, but for the newest `keep` (0 means all) and those `spared`.
  void rotate(int keep, const std::set<int64_t>& spared) const;

  /// These throw IoError if the folder is no longer this trainer's; see `WriterLock`.
  void require_in_place() const;
  void require_held() const;

  /// Returns false if a file of the user's is in the way.
  bool write_results(const std::vector<ResultRow>& rows) const;
  void write_settings(const std::string& config) const;
  /// Returns the path, or nothing if a file of the user's is in the way.
  std::optional<std::string> write_report(const std::string& html) const;
  /// Nothing unless it is there, and ours.
  std::optional<std::string> read_report() const;

 private:
  std::string path_;
  std::optional<WriterLock> lock_;
};

}  // namespace resnet
