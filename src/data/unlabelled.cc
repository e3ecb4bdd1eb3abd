#include "data/unlabelled.h"

#include "core/error.h"
#include "data/cache/unpacked.h"
#include "data/sources/contents.h"
#include "data/sources/files/file_facts.h"
#include "data/sources/layout.h"
#include "data/sources/lists/table.h"
#include "formats/archive.h"
#include "io/file.h"

namespace resnet {
namespace {

class LooseFiles : public Source {
 public:
  explicit LooseFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  Example read(int64_t index) const override { return {.file = read_image_file(paths_[index])}; }
  std::string name(int64_t index) const override { return paths_[index]; }

 private:
  std::vector<std::string> paths_;
};

}  // namespace

DataSplit loose_images(std::vector<std::string> paths) {
  Targets all_alike = Targets::of_classes(std::vector<int32_t>(paths.size()));
  return {std::make_shared<LooseFiles>(std::move(paths)), std::move(all_alike)};
}

Dataset open_images(const DataOptions& options) {
  try {
    Contents contents = open_contents({options});
    refuse_fatal_problems(contents);
    return std::move(contents.dataset);
  } catch (const Error&) {
    std::string folder = options.data_dir;
    if (has_archive_extension(folder) && is_file(folder)) folder = unpacked_folder(folder);
    std::vector<std::string> paths;
    if (!folder.empty() && is_folder(folder)) paths = find_images({folder});
    if (paths.empty()) throw;
    return {.train = loose_images(std::move(paths))};
  }
}

std::vector<std::string> images_listed_in(const std::string& list) {
  Inventory inventory;
  ImageIndexes indexes;
  PathFinder finder({parent_path(list)}, inventory, indexes);
  const Table table = open_table(list, /*path_column=*/"", finder);
  if (!table.refusal.empty()) throw Error(table.refusal);
  const Split split = split_in_name(base_name(list)).value_or(Split::Test);
  std::vector<std::string> files;
  for (const CsvRow& row : table.rows) {
    const std::string& cell = cell_at(row, table.path_column);
    if (!cell.empty())
      files.push_back(finder.find(cell, split, /*label=*/"").value_or(finder.expected(cell)));
  }
  return files;
}

}  // namespace resnet
