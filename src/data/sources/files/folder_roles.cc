#include "data/sources/files/folder_roles.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/files/label_files.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Names = std::vector<std::string>;

bool is_class_of_model(const std::string& name, const DataRequest& request) {
  return request.for_evaluation() && std::ranges::count(*request.model_classes, class_name(name)) > 0;
}

bool may_hold_lists(const Folder& folder) {
  return std::ranges::any_of(folder.other_files, may_be_label_file);
}

bool names_unlabelled_images(std::string_view name) {
  constexpr std::string_view kWords[] = {"pred",      "predict",   "prediction", "predictions",
                                         "inference", "unlabeled", "unlabelled"};
  return std::ranges::any_of(words_of(name),
                             [&](const std::string& word) { return std::ranges::count(kWords, word) > 0; });
}

/// The one subfolder that has all of a folder's images.
std::optional<std::string> only_image_folder(const Folder& folder, const DataRequest& request) {
  if (folder.image_folders.size() != 1 || is_class_of_model(folder.image_folders[0], request))
    return std::nullopt;
  return folder.image_folders[0];
}

/// Where several names fit a split, the plainest wins.
size_t plainness(const std::string& name) {
  constexpr std::string_view kPlainest[] = {"train", "validation", "val", "valid", "eval", "test"};
  const size_t place = std::ranges::find(kPlainest, lower_ascii(name)) - std::begin(kPlainest);
  return std::size(kPlainest) - place;
}

/// Whether a folder that is named like a split is more than a heap of images.
bool is_structured(const Folder& folder) {
  return may_hold_lists(folder) || (!folder.subfolders.empty() && folder.images == 0) ||
         folder.image_folders.size() > 1;
}

std::string choose_among(const Folder& root, Split split, Names names) {
  if (names.size() == 1) return names[0];
  const auto rank = [&](const std::string& name) {
    return std::pair(is_structured(scan_folder(root.below(name))), plainness(name));
  };
  std::ranges::stable_sort(names, std::greater(), rank);
  const auto [structured, plain] = rank(names[0]);
  // Among heaps of images a list will choose, and a test split changes nothing that is learnt.
  if (rank(names[1]) == std::pair(structured, plain) && structured && split != Split::Test) {
    fail("{}: could be the same split as {}; move one of them away, or merge them", root.below(names[0]),
         root.below(names[1]));
  }
  return names[0];
}

/// A folder called "train" or "test_tube" may also be a class, of vehicles or of glassware.
bool are_splits(const Folder& root, const std::map<Split, Names>& named) {
  const auto says_its_use = [](const std::string& name) {
    return split_in_name(name) || names_unlabelled_images(name);
  };
  if (std::ranges::all_of(root.image_folders, says_its_use)) return true;
  const auto structured = [&](Split split) {
    return named.contains(split) && std::ranges::any_of(named.at(split), [&](const std::string& name) {
             return is_structured(scan_folder(root.below(name)));
           });
  };
  if (!structured(Split::Train)) return false;
  const bool is_plainly_named = std::ranges::any_of(named.at(Split::Train), plainness);
  return is_plainly_named || structured(Split::Validation) || structured(Split::Test);
}

/// Such as Food-101's meta/train.txt. On the way down from `folder`, they must not be passed in silence.
void note_split_files(const Folder& folder) {
  std::vector<Folder> places = {folder};
  for (const std::string& name : folder.subfolders) {
    if (!std::ranges::binary_search(folder.image_folders, name))
      places.push_back(scan_folder(folder.below(name)));
  }
  for (const Folder& place : places) {
    for (const std::string& name : place.other_files) {
      const bool says_split = split_in_name(name) || std::ranges::count(words_of(name), "split") > 0;
      if (!says_split || !may_be_label_file(name)) continue;
      return notice(
          "{}: not used, though it seems to give a split; for that, give --train_csv a list of paths, labels "
          "and splits",
          place.below(name));
    }
  }
}

/// Folders such as "images" and "masks" are the two halves of other data than ours.
void refuse_images_and_annotations(const Folder& folder) {
  const auto has = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::any_of(folder.subfolders, [&](const std::string& name) {
      return std::ranges::count(wanted, lower_ascii(name)) > 0;
    });
  };
  if (has({"images", "img", "imgs", "jpegimages"}) && has({"annotations", "masks", "labels"})) {
    fail(
        "{}: its folders {} seem to be images and their annotations, not classes; name a list of paths and "
        "labels "
        "with --train_csv",
        folder.path, quote_some(folder.subfolders));
  }
}

/// Such as fold1/train/CLASS and fold2/train/CLASS.
void refuse_several_data_sets(const Folder& root, const std::vector<Folder>& folders) {
  std::set<Names> contents;
  for (const Folder& folder : folders)
    contents.insert(scan_folder(folder.below(folder.image_folders[0])).image_folders);
  if (contents.size() == 1 && contents.begin()->size() > 1) {
    fail("{}: each of {} seems to be a whole data set, with the classes {}; give one of them as --data_dir",
         root.path, quote_some(root.image_folders), quote_some(*contents.begin()));
  }
}

/// The same file under any spelling of its folder.
class PathIdentities {
 public:
  std::string of(const std::string& path) {
    const auto [entry, is_new] = folders_.try_emplace(parent_path(path));
    if (is_new) entry->second = canonical_path(entry->first);
    return join_path(entry->second, base_name(path));
  }

 private:
  std::map<std::string, std::string> folders_;
};

}  // namespace

Folder unwrapped(Folder folder, const DataRequest& request) {
  while (folder.images == 0) {
    const std::optional<std::string> name = only_image_folder(folder, request);
    if (!name || split_in_name(*name) || has_label_file(folder, request)) break;
    Folder inner = scan_folder(folder.below(*name));
    // A lone folder of images is one class, unless its name or a list says otherwise.
    if (inner.image_folders.empty() && !may_hold_lists(inner) && !is_generic_name(*name)) break;
    note_split_files(folder);
    folder = std::move(inner);
  }
  return folder;
}

std::optional<Folder> wrapped_class_folders(const Folder& folder) {
  if (folder.images > 0 || folder.image_folders.size() != 1 || !is_generic_name(folder.image_folders[0]))
    return std::nullopt;
  Folder inner = scan_folder(folder.below(folder.image_folders[0]));
  if (!may_be_class_folders(inner)) return std::nullopt;
  note_split_files(folder);
  return inner;
}

std::optional<std::string> wrapped_in_split(const Folder& folder, const DataRequest& request) {
  std::optional<std::string> name = only_image_folder(folder, request);
  if (!name || folder.images > 0) return std::nullopt;
  if (is_generic_name(*name) || split_in_name(*name) || names_unlabelled_images(*name)) return name;
  const bool holds_classes =
      folder.subfolders.size() == 1 && may_be_class_folders(scan_folder(folder.below(*name)));
  return holds_classes ? name : std::nullopt;
}

SplitFolders find_split_folders(const Folder& root, const DataRequest& request) {
  std::map<Split, Names> named;
  for (const std::string& name : root.subfolders) {
    const std::optional<Split> split = split_in_name(name);
    const bool has_images = std::ranges::binary_search(root.image_folders, name);
    if (split && (has_images || plainness(name) > 0) && !is_class_of_model(name, request))
      named[*split].push_back(name);
  }
  if (named.empty() || !are_splits(root, named)) return {};
  SplitFolders folders;
  for (const auto& [split, names] : named) {
    const std::string& name = folders.names[split] = choose_among(root, split, names);
    Folder folder = scan_folder(root.below(name));
    while (const auto inner = wrapped_in_split(folder, request)) folder = scan_folder(folder.below(*inner));
    folders.hold_class_folders |= may_be_class_folders(folder);
  }
  for (const std::string& name : root.image_folders) {
    const std::optional<Split> split = split_in_name(name);
    const bool is_chosen = split && folders.names.contains(*split) && folders.names.at(*split) == name;
    if (!is_chosen && may_be_class_folders(scan_folder(root.below(name)))) folders.unused.push_back(name);
  }
  return folders;
}

bool may_be_class_folders(const Folder& folder) {
  return folder.image_folders.size() > 1 && !std::ranges::all_of(folder.image_folders, is_generic_name);
}

std::vector<std::string> class_folders_of(const Folder& folder) {
  refuse_images_and_annotations(folder);
  Names classes;
  std::set<Names> kinds_of_content;
  for (const std::string& name : folder.subfolders) {
    const Names inside = scan_folder(folder.below(name)).subfolders;
    const auto is_sibling = [&](const std::string& inner) {
      return inner != name && std::ranges::binary_search(folder.subfolders, inner);
    };
    const size_t siblings_inside = std::ranges::count_if(inside, is_sibling);
    if (siblings_inside > 1 && siblings_inside == folder.subfolders.size() - 1) {
      notice("{}: not used, since it repeats the class folders beside it", folder.below(name));
      continue;
    }
    classes.push_back(name);
    kinds_of_content.insert(inside);
  }
  if (classes.size() < 2) return classes;
  if (kinds_of_content.size() == 1 && kinds_of_content.begin()->size() > 1) {
    notice(
        "{}: the classes are taken to be {}, though each holds the folders {}. If those are the classes, "
        "give "
        "one of the former as --data_dir",
        folder.path, quote_some(classes), quote_some(*kinds_of_content.begin()));
  } else if (const auto generic = std::ranges::find_if(classes, is_generic_name); generic != classes.end()) {
    notice("{}: is taken for a class. If it is none, name a list of paths and labels with --train_csv",
           folder.below(*generic));
  }
  return classes;
}

std::optional<std::map<Split, Listing>> list_splits_within_classes(const Folder& root) {
  if (root.image_folders.size() < 2) return std::nullopt;
  std::vector<Folder> classes;
  for (const std::string& name : root.image_folders) {
    const Folder& folder = classes.emplace_back(scan_folder(root.below(name)));
    const auto is_split = [](const std::string& inner) { return split_in_name(inner).has_value(); };
    if (folder.images > 0 || folder.image_folders.empty() ||
        !std::ranges::all_of(folder.image_folders, is_split))
      return std::nullopt;
  }
  refuse_several_data_sets(root, classes);
  std::map<Split, Listing> splits;
  for (const Folder& folder : classes) {
    for (const std::string& name : folder.image_folders) {
      Listing& listing = splits[split_in_name(name).value()];
      listing.origin = root.path;
      listing.reading = fmt::format("'{}' in each class folder", name);
      add_class_folder(listing, folder.below(name), base_name(folder.path));
    }
  }
  return splits;
}

int64_t count_unlisted_images(const std::string& root, const std::vector<std::string>& skipped_folders,
                              const std::vector<const std::vector<std::string>*>& lists) {
  const auto is_skipped = [&](const std::string& path) {
    return std::ranges::any_of(skipped_folders, [&](const std::string& folder) {
      return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
    });
  };
  std::vector<std::string> files;
  int64_t clutter = 0;
  for (const std::string& name : list_folder(root)) {
    const std::string path = join_path(root, name);
    if (is_clutter(name) || is_skipped(path)) continue;
    if (has_image_extension(name)) {
      files.push_back(path);
    } else if (is_folder(path)) {
      collect_files(path, files, clutter);
    }
  }
  std::erase_if(files,
                [&](const std::string& path) { return !has_image_extension(path) || is_skipped(path); });
  if (files.empty()) return 0;
  PathIdentities identities;
  std::unordered_set<std::string> unlisted;
  for (const std::string& path : files) unlisted.insert(identities.of(path));
  for (const std::vector<std::string>* paths : lists) {
    for (const std::string& path : *paths) unlisted.erase(identities.of(path));
  }
  return std::ssize(unlisted);
}

}  // namespace resnet
