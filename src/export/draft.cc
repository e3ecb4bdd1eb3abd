#include "export/draft.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "checkpoint/serving_file.h"
#include "core/error.h"
#include "io/cache.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr const char* kLockSuffix = ".lock";

std::string new_draft_path(const std::string& base) {
  const std::string name = fmt::format("temp-{}-{}", std::time(nullptr), getpid());
  return is_remote(base) ? use_cache_entry(Cache::Uploads, name) : join_path(base, name);
}

// It leaves the files of others, and with them the folder. A failure here must hide no other.
void remove_draft(const std::string& path) {
  try {
    if (is_folder(path)) {
      remove_unfinished_writes(path);
      for (const char* name : {kSavedModelFile, kOnnxFile, kOnnxWithPreprocessingFile, kServingFile})
        remove_file(join_path(path, name));
    }
    remove_file(path + kLockSuffix);
    remove_file(path);
  } catch (const std::exception&) {
    return;
  }
}

// A draft's lock is taken before its file is written or its folder made, so either has no owner if that is
// free.
void remove_abandoned_drafts(const std::string& parent) {
  for (const std::string& name : list_folder(parent)) {
    if (fnmatch("temp-+([0-9])-+([0-9])?(.lock)", name.c_str(), FNM_EXTMATCH) != 0) continue;
    const bool is_being_locked =
        name.ends_with(kLockSuffix) && file_info(join_path(parent, name)).value_or(FileInfo()).size == 0;
    if (is_being_locked) continue;
    const std::string path = join_path(parent, name.substr(0, name.find('.')));
    try {
      if (const auto lock = WriterLock::try_acquire(path + kLockSuffix)) remove_draft(path);
    } catch (const IoError&) {
      continue;  // another user's
    }
  }
}

}  // namespace

Draft::Draft(std::string base)
    : base_(std::move(base)), path_(new_draft_path(base_)), lock_(WriterLock::acquire(path_ + kLockSuffix)) {
  remove_abandoned_drafts(parent_path(path_));
  make_folders(path_);
}

Draft::~Draft() { remove_draft(path_); }

std::string Draft::file(const std::string& name) const { return join_path(path_, name); }

std::string Draft::publish() const {
  const std::vector<ExportedVersion> versions = exported_versions(base_);
  const int64_t highest = versions.empty() ? 0 : versions.back().number;
  for (int64_t last = std::max<int64_t>(std::time(nullptr) - 1, highest); last < INT64_MAX; ++last) {
    std::string folder = join_path(base_, std::to_string(last + 1));
    if (is_remote(folder)) {
      if (upload_to(folder)) return folder;
      continue;
    }
    try {
      rename_file(path_, folder);
      return folder;
    } catch (const IoError&) {
      // Another export may just have taken that number.
      if (!file_info(folder) || !is_folder(path_)) throw;
    }
  }
  fail("{}: no version can follow this one; use another --export_dir", versions.back().folder);
}

// Cloud Storage renames no folder, but each file is a whole model. The first claims the number, and it is
// the serving file if there is one.
bool Draft::upload_to(const std::string& folder) const {
  std::vector<std::string> names = list_folder(path_);
  std::ranges::stable_partition(names, [](const std::string& name) { return name == kServingFile; });
  return std::ranges::all_of(
      names, [&](const std::string& name) { return upload_new_file(file(name), join_path(folder, name)); });
}

}  // namespace resnet
