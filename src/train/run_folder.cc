#include "train/run_folder.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "formats/events.h"
#include "runtime/run_lock.h"
#include "settings/config_file.h"

namespace resnet {
namespace {

// A text file that we write, and the last line by which we know it again.
struct OwnFile {
  const char* name;
  std::string_view signature;
};
constexpr OwnFile kSettingsFile = {"settings.yaml", kSettingsSignature};
constexpr OwnFile kReportFile = {"report.html", "\n<!-- Written by resnet train. -->\n"};

bool holds_own_results(const std::string& path) {
  return is_file(path) && FileReader(path).size() < (1 << 26) && are_own_results(read_file(path));
}

bool is_signed(const std::string& path, std::string_view signature) {
  if (!is_file(path)) return false;
  const FileReader file(path);
  const int64_t length = std::ssize(signature);
  return file.size() >= length && file.read(file.size() - length, length) == signature;
}

std::optional<std::string> write_own_file(const std::string& folder, const OwnFile& file, std::string text) {
  std::string path = join_path(folder, file.name);
  if (file_info(path) && !is_signed(path, file.signature)) {
    notice("{} is not ours, so it is left as it is; move it to get ours.", path);
    return std::nullopt;
  }
  write_file(path, text.append(file.signature));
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
  for (const OwnFile& file : {kSettingsFile, kReportFile}) {
    if (const std::string path = join_path(path_, file.name); is_signed(path, file.signature))
      remove_file(path);
  }
  if (const std::string path = join_path(path_, kResultsFile); holds_own_results(path)) remove_file(path);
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
  const std::string path = join_path(path_, kResultsFile);
  if (file_info(path) && !holds_own_results(path)) {
    notice("{} is not ours, so it is left as it is; move it to get ours.", path);
    return false;
  }
  write_file(path, format_results(rows));
  return true;
}

void RunFolder::write_settings(const std::string& config) const {
  write_own_file(path_, kSettingsFile, config);
}

std::optional<std::string> RunFolder::write_report(const std::string& html) const {
  require_in_place();
  return write_own_file(path_, kReportFile, html);
}

}  // namespace resnet
