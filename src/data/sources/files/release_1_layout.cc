// Where release 0.1 looked for the splits. Its runs go on with the examples that they began with, so nothing
// here may change.
#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/sources/files/folder.h"
#include "data/sources/files/listing.h"
#include "data/sources/layout.h"
#include "data/sources/lists/list.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Names = std::vector<std::string>;

/// Where each split is, as a list or a folder. Empty if it is absent.
struct Places {
  std::string train, validation;
};

/// The name that is one of `wanted` and one of `suffixes`, in any letter case; the earliest of `wanted` wins.
std::string find_named(const std::string& folder, const Names& names,
                       std::span<const std::string_view> wanted,
                       std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view stem : wanted) {
    Names found;
    for (const std::string& name : names) {
      const auto matches = [&](std::string_view suffix) {
        return lower_ascii(name) == std::string(stem).append(suffix);
      };
      if (std::ranges::any_of(suffixes, matches)) found.push_back(join_path(folder, name));
    }
    if (found.size() > 1)
      fail("{}: could be the same split as {}; move one of them away", found[0], found[1]);
    if (!found.empty()) return found[0];
  }
  return "";
}

Places find_splits(const std::string& folder, const Names& names,
                   std::initializer_list<std::string_view> suffixes) {
  return {.train = find_named(folder, names, kTrainNames, suffixes),
          .validation = find_named(folder, names, kValidationNames, suffixes)};
}

Places find_named_folders(const std::string& root, const Names& subfolders) {
  return find_splits(root, subfolders, /*suffixes=*/{""});
}

Places find_lists(const std::string& folder, const Names& subfolders) {
  const Names names = list_folder(folder);
  Places lists = find_splits(folder, names, {".csv", ".tsv", "_set.csv"});
  if (!lists.train.empty()) return lists;
  // Beside class folders, a stray list is more likely notes on them than the data.
  if (!find_named_folders(folder, subfolders).train.empty()) return {};
  if (!lists.validation.empty() || subfolders.size() > 1) return lists;
  // A lone CSV file is the training list, whatever it is called.
  Names csv_files = names;
  std::erase_if(csv_files,
                [](const std::string& name) { return is_clutter(name) || extension_of(name) != "csv"; });
  if (csv_files.size() != 1 || csv_files[0] == "LOC_val_solution.csv") return {};
  return {.train = join_path(folder, csv_files[0])};
}

bool has_class_folders(const std::string& folder) {
  return !folder.empty() && !data_subfolders(folder).empty();
}

/// A folder called "train" or "test" may also be a class, of vehicles or of kits.
Places find_split_folders(const std::string& root, const Names& subfolders) {
  if (list_flat_imagenet(root)) return {.validation = root};
  Places places = find_named_folders(root, subfolders);
  const auto is_split = [&](const std::string& folder) {
    if (!has_class_folders(folder)) return false;
    return has_class_folders(places.validation) ||
           std::ranges::none_of(list_folder(folder), has_image_extension);
  };
  const bool flat_imagenet = !places.validation.empty() && list_flat_imagenet(places.validation);
  const bool validation_alone = subfolders.size() == 1 && has_class_folders(places.validation);
  if (!is_split(places.train) && !validation_alone && !flat_imagenet) return {.train = root};
  if (!flat_imagenet && !has_class_folders(places.validation)) places.validation.clear();
  for (const std::string& name : subfolders) {
    const std::string path = join_path(root, name);
    if (path != places.train && path != places.validation)
      notice("{}: not used, since {}", path,
             has_class_folders(path) ? "it is neither the training nor the validation split"
                                     : "it has no class folders");
  }
  return places;
}

Places find_places(const DataOptions& options) {
  Places named = {options.train_csv, options.validation_csv};
  std::string root = options.data_dir;
  if (root.empty() || (!named.train.empty() && !named.validation.empty())) return named;
  if (is_folder(join_path(root, "ILSVRC/Data/CLS-LOC"))) root = join_path(root, "ILSVRC/Data/CLS-LOC");
  Places found = {.train = root};
  if (is_folder(root)) {
    const Names subfolders = data_subfolders(root);
    found = find_lists(root, subfolders);
    if (found.train.empty() && found.validation.empty()) {
      found = find_split_folders(root, subfolders);
    } else if (found.validation.empty()) {
      const std::string folder = find_named_folders(root, subfolders).validation;
      if (has_class_folders(folder)) found.validation = folder;
    }
  }
  return {named.train.empty() ? found.train : named.train,
          named.validation.empty() ? found.validation : named.validation};
}

}  // namespace

Listings find_listings_as_release_1(const DataRequest& request) {
  const Places places = find_places(request.options);
  ListReader lists(request, is_folder(request.options.data_dir) ? request.options.data_dir : "");
  const auto read = [&](const std::string& place, Split split) {
    if (!is_folder(place)) return lists.read(place, split).whole(split);
    const std::optional<Listing> flat = split == Split::Validation ? list_flat_imagenet(place) : std::nullopt;
    return flat ? *flat : list_class_folders(place, data_subfolders(place));
  };
  Listings listings;
  if (!places.validation.empty())
    listings.splits[Split::Validation] = read(places.validation, Split::Validation);
  if (!places.train.empty() && (!request.for_evaluation() || listings.splits.empty()))
    listings.splits[Split::Train] = read(places.train, Split::Train);
  return listings;
}

}  // namespace resnet
