#include "label/sheet_file.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "core/error.h"

namespace resnet::label {
namespace {

WriterLock lock_of(const std::string& path) {
  if (is_remote(path)) fail_usage("--labels_csv must be on this machine, and {} is not", path);
  require_own_sheet(path);
  const std::string file = canonical_path(path);
  const std::string lock = join_path(parent_path(file), fmt::format(".{}.lock", base_name(file)));
  if (std::optional<WriterLock> held = WriterLock::try_acquire(lock)) return *held;
  fail("{}: is being labelled by {}; use its page, stop it, or name another file with --labels_csv", path,
       WriterLock::holder(lock));
}

SheetText::Layout layout_of(const Collection& collection) {
  SheetText::Layout layout;
  for (const std::vector<SheetRow>* rows : {&collection.images, &collection.absent}) {
    for (const SheetRow& row : *rows) {
      layout.has_splits |= row.split != Split::Train;
      layout.has_groups |= !row.group.empty();
    }
  }
  return layout;
}

std::string relative_to(const std::string& folder, const std::string& path) {
  return std::filesystem::path(path).lexically_relative(folder);
}

}  // namespace

SheetFile::SheetFile(std::string path)
    : path_(std::move(path)), lock_(lock_of(path_)), version_(current_version()) {}

std::optional<uint64_t> SheetFile::current_version() const {
  const std::optional<FileInfo> info = file_info(path_);
  return info ? std::optional(info->version) : std::nullopt;
}

void SheetFile::save(const Collection& collection, const Labels& labels,
                     const std::vector<std::vector<int32_t>>& guesses) {
  if (const std::optional<uint64_t> now = current_version(); now && now != version_)
    fail("{}: another program has changed it, so this change is not saved; start `resnet label` again",
         path_);
  std::vector<int64_t> by_name(collection.images.size());
  std::iota(by_name.begin(), by_name.end(), 0);
  std::ranges::sort(by_name, {}, [&](int64_t image) { return collection.name(image); });

  const std::string home = canonical_path(parent_path(path_));
  const std::string way = home == collection.folder ? "" : relative_to(home, collection.folder);
  SheetText sheet(layout_of(collection));
  for (const int64_t image : by_name) {
    const std::string_view name = collection.name(image);
    const Mark& mark = labels.marks()[image];
    const bool shows_guess = !guesses.empty() && mark.status == LabelStatus::Open;
    // A reader drops the spaces that a cell begins with.
    sheet.add({.path = join_path(way.empty() && name.starts_with(' ') ? "." : way, name),
               .status = mark.status,
               .labels = labels.names_of(mark.classes),
               .guess = shows_guess ? labels.names_of(guesses[image]) : std::vector<std::string>(),
               .split = collection.images[image].split,
               .group = collection.images[image].group});
  }
  for (SheetRow row : collection.absent) {
    row.path = relative_to(home, row.path);
    sheet.add(row);
  }
  write_output(path_, kLabelSheet, sheet.text());
  version_ = current_version();
}

}  // namespace resnet::label
