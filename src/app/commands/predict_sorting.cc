#include "app/commands/predict_sorting.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

namespace fs = std::filesystem;

/// Training takes neither of these for a class.
constexpr const char* kDoubtfulFolder = "unsorted";
constexpr const char* kFolderOfNoLabel = "no_label";

/// Each is one visible folder, and no two are the same where letter case does not count.
std::vector<std::string> folders_for(const std::vector<std::string>& classes) {
  constexpr int kMostCharacters = 60;  // of up to four bytes
  std::set<std::string> taken = {kDoubtfulFolder, kFolderOfNoLabel};
  std::vector<std::string> folders;
  for (const std::string& name : classes) {
    std::string folder = fmt::format("{:.{}}", printable(name), kMostCharacters);
    std::ranges::replace(folder, '/', '_');
    if (folder.empty() || folder.starts_with('.')) folder.insert(0, "_");
    while (!taken.insert(fold_name(folder)).second) folder += fmt::format("-{}", folders.size());
    folders.push_back(folder);
  }
  return folders;
}

/// False if the name is taken. A hard link takes no room, but cannot lead to another file system.
bool link_or_copy(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_hard_link(from, to, error);
  if (error && error != std::errc::file_exists) fs::copy_file(from, to, error);
  if (error && error != std::errc::file_exists)
    fail("{}: cannot be written ({}); name another folder with --sort_into", to.string(), error.message());
  return !error;
}

bool holds_same_bytes(const std::string& path, const std::string& original) {
  return is_file(path) && fs::file_size(path) == fs::file_size(original) &&
         read_file(path) == read_file(original);
}

void put_into(const std::string& folder, const std::string& file) {
  make_folders(folder);
  const fs::path name = base_name(file);
  for (int64_t number = 1;; ++number) {
    const std::string suffix = number == 1 ? "" : fmt::format("-{}", number);
    const std::string path = join_path(folder, name.stem().string() + suffix + name.extension().string());
    if (link_or_copy(canonical_path(file), path) || holds_same_bytes(path, file)) return;
  }
}

}  // namespace

SortedFolder::SortedFolder(std::string path, const std::vector<std::string>& classes, const Task& task,
                           double sure)
    : path_(std::move(path)),
      task_(with_classes(task, "--sort_into")),
      sure_(sure),
      folders_(folders_for(classes)) {
  require_writable_folder(path_);
}

void SortedFolder::add(const std::string& file, const Answer& answer) {
  std::vector<int32_t> present;
  for (const RankedClass& each : answer.ranked) {
    if (each.present) present.push_back(each.index);
  }
  std::ranges::sort(present);
  const bool is_doubtful = answer.is_unknown() || std::exp(-task_.loss(answer.logits, present)) < sure_;
  const std::string root = is_doubtful ? join_path(path_, kDoubtfulFolder) : path_;
  for (const int32_t index : present) put_into(join_path(root, folders_[index]), file);
  if (present.empty()) put_into(join_path(root, kFolderOfNoLabel), file);
  ++(is_doubtful ? doubtful_ : sorted_);
}

void SortedFolder::announce() const {
  notice("{} images are sorted into {}, and {} doubtful ones into {}.", sorted_, path_, doubtful_,
         join_path(path_, kDoubtfulFolder));
}

}  // namespace resnet
