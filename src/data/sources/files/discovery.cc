// Works out the layout of a folder of image files: where each split is, and what labels it.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/files/folder_roles.h"
#include "data/sources/files/label_files.h"
#include "data/sources/layout.h"
#include "io/file.h"

namespace resnet {
namespace {

class Discovery {
 public:
  explicit Discovery(const DataRequest& request)
      : request_(request),
        options_(request.options),
        lists_(request, is_folder(options_.data_dir) ? options_.data_dir : "") {}

  Listings run() {
    const DataConfig& config = options_.config;
    const bool data_dir_is_list = !options_.data_dir.empty() && !is_folder(options_.data_dir);
    std::string train_list = config.train_csv.value_or("");
    if (train_list.empty() && data_dir_is_list) train_list = options_.data_dir;
    // A list that is named for one split comes before the rows that another has for it.
    for (const auto& [path, split] : {std::pair(config.test_csv.value_or(""), Split::Test),
                                      {config.validation_csv.value_or(""), Split::Validation},
                                      {train_list, Split::Train}}) {
      if (!path.empty()) take(lists_.read(path, split), split);
    }
    const bool lists_name_all = has(Split::Train) && has(Split::Validation);
    if (is_folder(options_.data_dir) && !lists_name_all)
      search(unwrapped(scan_folder(options_.data_dir), request_));
    if (!has(Split::Validation) && has(Split::Test) && !test_is_set_aside()) {
      found_.splits[Split::Validation] = std::move(found_.splits.extract(Split::Test).mapped());
      found_.validates_on_test = true;
    }
    return std::move(found_);
  }

 private:
  bool has(Split split) const { return found_.splits.contains(split); }

  /// A "test" folder that has only "train" beside it is how most data sets name their validation split.
  bool test_is_set_aside() const { return is_given(options_.config.test_csv) || lists_.has_split_column(); }

  /// An evaluation does only if it is to score a hold-out.
  bool needs_training_split() const {
    if (!request_.for_evaluation()) return true;
    const bool scores_test = has(Split::Test) && (request_.scored == Split::Test || !test_is_set_aside());
    return !has(Split::Validation) && !scores_test;
  }

  /// Takes the rows of the splits that nothing has given yet.
  void take(ListContents list, Split own) {
    for (auto& [split, listing] : list.parts_for(own)) {
      if (!has(split)) {
        found_.splits[split] = std::move(listing);
      } else if (found_.splits.at(split).origin != listing.origin) {
        notice("{}: its {} {} rows are not used, since {} gives that split", listing.origin,
               listing.paths.size(), name_of(split), found_.splits.at(split).origin);
      }
    }
  }

  void search(Folder root) {
    constexpr std::string_view kKagglesImageNet = "ILSVRC/Data/CLS-LOC";
    if (const std::string inner = root.below(std::string(kKagglesImageNet)); is_folder(inner))
      root = scan_folder(inner);
    if (std::optional<Listing> flat =
            root.subfolders.empty() ? list_flat_imagenet(root.path) : std::nullopt) {
      found_.splits.try_emplace(Split::Validation, std::move(*flat));
      return;
    }
    const SplitFolders split_folders = find_split_folders(root, request_);
    const bool folders_give_classes =
        split_folders.empty() ? may_be_class_folders(root) : split_folders.hold_class_folders;
    LabelFiles label_files = find_label_files(root, lists_, folders_give_classes);
    if (!has(Split::Train)) label_files.require_clear();
    for (const Split split : {Split::Test, Split::Validation, Split::Train}) {
      if (label_files.lists.contains(split) && !has(split))
        take(std::move(label_files.lists.at(split)), split);
    }
    const bool listed = !found_.splits.empty();
    if (!listed && split_folders.empty() && label_files.refusal.empty()) {
      // Such as CUB's, whose list only numbers the images of its class folders.
      if (std::optional<Folder> inner = wrapped_class_folders(root)) return search(std::move(*inner));
    }

    if (!split_folders.empty()) {
      read_split_folders(root, split_folders);
    } else if (!has(Split::Train) && (!listed || folders_give_classes) && needs_training_split()) {
      read_unsplit_folder(root, label_files);
    }
    if (!has(Split::Train) && needs_training_split()) refuse_unlabelled(root, split_folders, label_files);
    if (!request_.for_evaluation() && (listed || !split_folders.empty()))
      count_unlabelled(root, split_folders);
  }

  void read_split_folders(const Folder& root, const SplitFolders& folders) {
    for (const Split split : {Split::Test, Split::Validation, Split::Train}) {
      const auto name = folders.names.find(split);
      if (name == folders.names.end() || has(split)) continue;
      if (split == Split::Train && !needs_training_split()) continue;
      if (std::optional<Listing> listing = read_split_folder(root.below(name->second), split))
        found_.splits[split] = std::move(*listing);
    }
  }

  /// Nothing if its images have no labels.
  std::optional<Listing> read_split_folder(const std::string& path, Split split) {
    Folder folder = scan_folder(path);
    while (true) {
      if (split != Split::Train && folder.subfolders.empty()) {
        if (std::optional<Listing> flat = list_flat_imagenet(folder.path)) return flat;
      }
      LabelFiles label_files = find_label_files(folder, lists_, may_be_class_folders(folder), split);
      if (split != Split::Test) label_files.require_clear();
      if (label_files.lists.contains(split)) return label_files.lists.at(split).whole(split);
      const std::optional<std::string> inner = wrapped_in_split(folder, request_);
      if (!inner) break;
      folder = scan_folder(folder.below(*inner));
    }
    if (folder.image_folders.empty() && (folder.images > 0 || folder.subfolders.empty()))
      return list_by_file_names(folder.path, split);
    return list_class_folders(folder.path, class_folders_of(folder));
  }

  void read_unsplit_folder(const Folder& root, const LabelFiles& label_files) {
    if (std::optional<std::map<Split, Listing>> by_class = list_splits_within_classes(root)) {
      found_.splits.merge(*by_class);
    } else if (!root.subfolders.empty() && label_files.refusal.empty()) {
      found_.splits[Split::Train] = list_class_folders(root.path, class_folders_of(root));
    } else if (std::optional<Listing> named = list_by_file_names(root.path, Split::Train)) {
      found_.splits[Split::Train] = std::move(*named);
    }
  }

  void refuse_unlabelled(const Folder& root, const SplitFolders& folders,
                         const LabelFiles& label_files) const {
    if (!label_files.refusal.empty()) throw Error(label_files.refusal);
    const bool has_train_folder = folders.names.contains(Split::Train);
    if (!has_train_folder && !found_.splits.empty())
      return;  // enough for `check`; training says what it lacks
    if (root.images == 0 && root.image_folders.empty()) return;
    fail(
        "{}: its images have no labels; sort them into a folder for each class, or name a list of paths and "
        "labels with --train_csv",
        has_train_folder ? root.below(folders.names.at(Split::Train)) : root.path);
  }

  /// Every image below the root that no split has, but for those of a second folder for one split.
  void count_unlabelled(const Folder& root, const SplitFolders& folders) {
    std::vector<std::string> accounted_for;
    for (const std::string& name : folders.unused) {
      notice("{}: not used, since it is none of the training, validation and test splits", root.below(name));
      accounted_for.push_back(root.below(name));
    }
    std::vector<const std::vector<std::string>*> listed;
    for (const auto& [split, listing] : found_.splits) {
      listed.push_back(&listing.paths);
      if (!listing.from_list && listing.origin != root.path) accounted_for.push_back(listing.origin);
    }
    found_.unlabelled = count_unlisted_images(root.path, accounted_for, listed);
    // A row without a label names one of those.
    for (auto& [split, listing] : found_.splits) {
      if (listing.from_list || listing.origin == root.path) listing.unlabelled = 0;
    }
  }

  const DataRequest& request_;
  const DataOptions& options_;
  ListReader lists_;
  Listings found_;
};

void say_what_was_understood(const Listings& listings) {
  std::map<std::string, std::vector<std::string_view>> splits_from;
  std::vector<std::string> sources;
  int64_t unlabelled = listings.unlabelled;
  for (const auto& [split, listing] : listings.splits) {
    const std::string source = fmt::format("{} ({})", listing.origin, listing.reading);
    if (!splits_from.contains(source)) sources.push_back(source);
    const bool is_whole = split == Split::Train && listings.splits.size() == 1;
    splits_from[source].push_back(is_whole ? "images" : name_of(split));
    unlabelled += listing.unlabelled;
  }
  std::vector<std::string> parts;
  parts.reserve(sources.size() + 1);
  for (const std::string& source : sources)
    parts.push_back(fmt::format("{} from {}", fmt::join(splits_from[source], ", "), source));
  if (unlabelled > 0) parts.push_back(fmt::format("{} images have no label, and are not used", unlabelled));
  if (!parts.empty()) notice("Layout: {}.", fmt::join(parts, "; "));
}

}  // namespace

Listings find_listings(const DataRequest& request) {
  Listings listings = Discovery(request).run();
  say_what_was_understood(listings);
  return listings;
}

}  // namespace resnet
