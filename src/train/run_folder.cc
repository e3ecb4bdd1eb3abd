#include "train/run_folder.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "core/error.h"
#include "core/notice.h"
#include "formats/events.h"
#include "io/output.h"
#include "runtime/run_lock.h"
#include "settings/config_file.h"

namespace resnet {
namespace {

constexpr std::string_view kReportSignature = "\n<!-- Written by resnet train. -->\n";

bool holds_settings(const FileReader& file) {
  return last_bytes(file, kSettingsSignature.size()) == kSettingsSignature;
}
bool holds_report(const FileReader& file) {
  return last_bytes(file, kReportSignature.size()) == kReportSignature;
}
bool holds_results(const FileReader& file) {
  constexpr int64_t kMostBytes = 1 << 26;
  return file.size() < kMostBytes && are_own_results(file.read(0, file.size()));
}

/// The text files that a trainer writes beside its checkpoints, each under the name of its kind.
constexpr OutputKind kSettingsFile = {RunFolder::kSettingsFileName, holds_settings};
constexpr OutputKind kReportFile = {"report.html", holds_report};
constexpr OutputKind kResults = {RunFolder::kResultsFile, holds_results};

std::optional<std::string> write_own_file(const std::string& folder, const OutputKind& kind,
                                          std::string_view text) {
  std::string path = join_path(folder, kind.name);
  if (!may_replace(path, kind)) {
    notice("{} is not ours, so it is left as it is; move it to get ours.", path);
    return std::nullopt;
  }
  write_output(path, kind, text);
  return path;
}

void remove_events(const std::string& folder) {
  if (!is_folder(folder)) return;
  for (const std::string& name : list_folder(folder)) {
    if (EventWriter::owns(name)) remove_file(join_path(folder, name));
  }
}

void remove_checkpoint(const std::string& folder, int64_t step) {
  const std::string path = checkpoint_path(folder, step);
  if (is_checkpoint_file(path)) remove_file(path);
}

}  // namespace

RunFolder::RunFolder(std::string path, bool locks) : path_(std::move(path)) {
  if (is_file(path_))
    fail("{}: is a file, but --model_dir must be a folder; to start from it, use --pretrained", path_);
  if (locks && is_folder(path_)) lock_ = lock_run_folder(path_);
}

void RunFolder::claim() {
  require_writable_folder(path_);
  if (!lock_) {
    lock_ = lock_run_folder(path_);
    if (!checkpoint_steps(path_).empty())
      fail("{}: another trainer has just saved there; run again to resume", path_);
  }
  remove_unfinished_writes(path_);
}

void RunFolder::clean() const {
  // Oldest first, so that a run killed here finds its newest checkpoint or none.
  for (int64_t step : checkpoint_steps(path_)) remove_checkpoint(path_, step);
  forget_lost_steps(path_);
  for (const OutputKind& kind : {kSettingsFile, kReportFile, kResults}) {
    const std::string path = join_path(path_, kind.name);
    if (is_file(path) && kind.is_of_kind(FileReader(path))) remove_file(path);
  }
  for (const char* folder : {".", kEvalEvents, kWatchEvents}) remove_events(join_path(path_, folder));
}

void RunFolder::set_aside_after(int64_t step) const {
  for (int64_t later : checkpoint_steps(path_)) {
    if (later <= step) continue;
    const std::string path = checkpoint_path(path_, later);
    std::string aside = path + ".unreadable";
    for (int copy = 2; file_info(aside); ++copy) aside = fmt::format("{}.unreadable{}", path, copy);
    rename_file(path, aside);
    notice("{} is now {}.", path, aside);
  }
  forget_lost_steps(path_);
}

void RunFolder::rotate(int keep, const std::set<int64_t>& spared) const {
  if (keep == 0) return;
  require_in_place();
  const std::vector<int64_t> steps = checkpoint_steps(path_);
  for (int64_t index = 0; index < std::ssize(steps) - keep; ++index) {
    if (!spared.contains(steps[index])) remove_checkpoint(path_, steps[index]);
  }
}

void RunFolder::require_in_place() const {
  if (lock_) lock_->require_in_place();
}

void RunFolder::require_held() const {
  if (lock_) lock_->require_held();
}

bool RunFolder::write_results(const std::vector<ResultRow>& rows) const {
  require_in_place();
  return write_own_file(path_, kResults, format_results(rows)).has_value();
}

void RunFolder::write_settings(const std::string& config) const {
  write_own_file(path_, kSettingsFile, config + std::string(kSettingsSignature));
}

std::optional<std::string> RunFolder::read_report() const {
  const std::string path = join_path(path_, kReportFile.name);
  return is_file(path) && holds_report(FileReader(path)) ? std::optional(read_file(path)) : std::nullopt;
}

std::optional<std::string> RunFolder::write_report(const std::string& html) const {
  require_in_place();
  return write_own_file(path_, kReportFile, html + std::string(kReportSignature));
}

}  // namespace resnet
