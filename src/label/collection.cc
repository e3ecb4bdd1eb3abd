#include "label/collection.h"

#include <algorithm>
#include <unordered_map>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/sources/contents.h"
#include "data/unlabelled.h"
#include "io/text.h"
#include "settings/options.h"

namespace resnet::label {
namespace {

std::string folder_of(const Config& config) {
  std::string folder = config.data_dir.value_or(config.image_dir.value_or(""));
  if (folder.empty() && config.train_csv) folder = parent_path(*config.train_csv);
  if (folder.empty()) fail_usage("name a folder of images, as in `resnet label photos`");
  if (is_remote(folder) || !is_folder(folder))
    fail("{}: is no folder on this machine; copy or unpack the images into one, and name that", folder);
  return folder;
}

/// The readers' notices are about training, and would count our lock as a file passed over.
auto silently(const auto& work) {
  const ContextScope silent({.cache_dir = current_context().cache_dir});
  return work();
}

/// Finds an image by any path to its folder. Two links to one file stay two images.
class ImageNumbers {
 public:
  explicit ImageNumbers(const std::vector<SheetRow>& images) {
    for (int64_t image = 0; image < std::ssize(images); ++image)
      numbers_.emplace(plain(images[image].path), image);
  }

  std::optional<int64_t> of(const std::string& path) {
    const auto found = numbers_.find(plain(path));
    return found == numbers_.end() ? std::nullopt : std::optional(found->second);
  }

  std::string plain(const std::string& path) {
    const auto [folder, is_new] = folders_.try_emplace(parent_path(path));
    if (is_new) folder->second = canonical_path(folder->first);
    return join_path(folder->second, base_name(path));
  }

 private:
  std::unordered_map<std::string, std::string> folders_;
  std::unordered_map<std::string, int64_t> numbers_;
};

std::vector<SheetRow> images_in(const std::string& folder, const DataOptions& options) {
  std::vector<std::pair<uint64_t, std::string>> order;
  for (std::string& path :
       silently([&] { return find_images({folder}, options.config.ignore.value_or("")); })) {
    const std::string name = path.substr(folder.size());
    if (printable(name) == name) {
      order.emplace_back(mix_bits(hash_name(name)), std::move(path));
    } else {
      notice("{}: is left out, since a CSV file cannot hold its name; rename it", printable(path));
    }
  }
  if (order.empty()) fail("{}: holds no image files; check the path", folder);
  std::ranges::sort(order);
  std::vector<SheetRow> images;
  images.reserve(order.size());
  for (auto& [hash, path] : order) images.push_back({std::move(path)});
  return images;
}

std::optional<Dataset> labelled_data(const DataOptions& options) {
  try {
    Contents contents = silently([&] { return open_contents({options}); });
    restore_test_split(contents);
    return std::move(contents.dataset);
  } catch (const NoLabels&) {
    return std::nullopt;
  } catch (const Error& error) {
    if (is_given(options.config.train_csv)) throw;
    fail("{}. Or pass --unlabelled, to start without the labels that the images may have", error.what());
  }
}

std::vector<SheetRow> rows_of_data(const DataOptions& options, const std::vector<NamedClass>& named) {
  const std::optional<Dataset> data = labelled_data(options);
  if (!data || data->class_names.size() < 2) return {};
  const auto is_of_data = [&](const NamedClass& each) {
    return std::ranges::count(data->class_names, each.name) > 0;
  };
  if (!named.empty() && std::ranges::none_of(named, is_of_data)) {
    notice("None of --classes is among {}, so those are not taken for labels.",
           quote_some(data->class_names));
    return {};
  }
  notice("The labels that the images have come from {}; --unlabelled starts without them.", data->kind);
  std::vector<SheetRow> rows;
  for (const Split split : kSplits) {
    const DataSplit& examples = (*data)[split];
    for (int64_t example = 0; example < examples.size(); ++example) {
      if (!examples.targets.has(example)) continue;
      SheetRow row = {.path = examples.name(example), .status = LabelStatus::Confirmed, .split = split};
      for (const int32_t label : examples.classes_of(example)) row.labels.push_back(data->class_names[label]);
      if (!examples.groups.empty()) row.group = fmt::format("g{:x}", examples.groups[example]);
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

void take_row(SheetRow& image, SheetRow row, bool several) {
  if (image.status == LabelStatus::Confirmed) {
    if (row.labels.empty() || row.labels == image.labels) return;
    if (!several)
      fail("{}: has the labels '{}' and '{}'; keep one, or pass --task multilabel", image.path,
           image.labels[0], row.labels[0]);
    std::ranges::copy(image.labels, std::back_inserter(row.labels));
  }
  row.path = std::move(image.path);
  image = std::move(row);
}

}  // namespace

DataSplit Collection::as_split() const {
  std::vector<std::string> paths;
  std::ranges::transform(images, std::back_inserter(paths), &SheetRow::path);
  return loose_images(std::move(paths));
}

std::string sheet_path(const Config& config) {
  const std::string folder = folder_of(config);
  return config.labels_csv.value_or(join_path(folder, "labels.csv"));
}

Collection open_collection(const Config& config, const std::vector<NamedClass>& named) {
  const DataOptions options = data_options(config, {});
  const std::string sheet = sheet_path(config);
  Collection collection = {canonical_path(folder_of(config))};
  collection.images = images_in(collection.folder, options);
  DataOptions of_sheet = {.target_kind = options.target_kind};
  if (!may_replace(sheet, kLabelSheet)) of_sheet = options;  // the flags about columns are for other lists
  std::vector<SheetRow> rows;
  if (is_file(sheet)) {
    notice("The labels so far are those of {}.", sheet);
    rows = read_sheet(sheet, of_sheet, collection.folder);
  } else if (!config.unlabelled) {
    rows = rows_of_data(options, named);
  }

  ImageNumbers numbers(collection.images);
  for (SheetRow& row : rows) {
    if (const std::optional<int64_t> image = numbers.of(row.path)) {
      take_row(collection.images[*image], std::move(row), options.reads_class_sets());
    } else if (row.status == LabelStatus::Confirmed) {
      row.path = numbers.plain(row.path);
      collection.absent.push_back(std::move(row));
    }
  }
  if (!collection.absent.empty())
    notice("{} labels are of files that are not among the images, such as {}. They are kept, and not used.",
           collection.absent.size(), collection.absent[0].path);
  return collection;
}

Labels first_labels(const Collection& collection, const std::vector<NamedClass>& named, bool several) {
  std::vector<std::string> classes;
  std::set<std::string> others;
  for (const SheetRow& image : collection.images) others.insert(image.labels.begin(), image.labels.end());
  for (const NamedClass& each : named) {
    require_writable_class(each.name, classes);
    classes.push_back(each.name);
    others.erase(each.name);
  }
  std::ranges::copy(ordered_classes(others), std::back_inserter(classes));
  refuse_lookalikes(classes, "--classes and the labels");

  const std::map<std::string, int32_t> positions = class_positions(classes);
  std::vector<Mark> marks;
  for (const SheetRow& image : collection.images) {
    std::set<int32_t> own;
    for (const std::string& label : image.labels) own.insert(positions.at(label));
    marks.push_back({image.status, {own.begin(), own.end()}});
  }
  return {std::move(classes), std::move(marks), several};
}

}  // namespace resnet::label
