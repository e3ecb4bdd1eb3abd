// Works out the layout of a folder of image files: where each split is, and what labels it.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/error.h"
#include "core/notice.h"
#include "data/sources/files/accounting.h"
#include "data/sources/files/file_conditions.h"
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
    if (is_folder(options_.data_dir) && !lists_name_all) search(request_.folder());
    if (!request_.own_record) account_for_data(request_, found_, lists_);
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

  void search(const Folder& root) {
    if (const std::string kaggles_imagenet = root.below("ILSVRC/Data/CLS-LOC"); is_folder(kaggles_imagenet))
      return search(request_.inventory->at(kaggles_imagenet));
    if (std::optional<Listing> flat = list_flat_imagenet(root)) {
      found_.splits.try_emplace(Split::Validation, std::move(*flat));
      return;
    }
    const SplitFolders folders = find_split_folders(root, request_);
    const bool has_training_list = take_label_files(root, folders);
    const Folder* inner = folders.chosen.empty() && !has_training_list ? wrapped_by(root, request_) : nullptr;
    if (inner != nullptr) return search(*inner);

    const bool listed = !found_.splits.empty();
    for (const Split split : {Split::Test, Split::Validation, Split::Train}) {
      if (!folders.chosen.contains(split) || has(split) || (split == Split::Train && !needs_training_split()))
        continue;
      if (std::optional<Listing> listing = read_split_folder(*folders.chosen.at(split), split))
        found_.splits[split] = std::move(*listing);
    }
    const auto lacks_training_split = [&] { return !has(Split::Train) && needs_training_split(); };
    if (folders.chosen.empty() && lacks_training_split() && (!listed || may_give_classes(root, request_)))
      read_unsplit_folder(root);
    if (lacks_training_split()) refuse_unlabelled(root, folders);
    if (!request_.for_evaluation() && (listed || !folders.chosen.empty()))
      count_unlabelled(root, folders.unused);
  }

  /// Returns whether they give the training split.
  bool take_label_files(const Folder& root, const SplitFolders& folders) {
    LabelFiles files = find_label_files(root, lists_, request_);
    if (!files.refusal.empty()) refusal_ = files.refusal;
    for (const Split split : {Split::Test, Split::Validation, Split::Train}) {
      if (!files.lists.contains(split) || has(split)) continue;
      // A list without labels adds nothing to a split's own folder, and its folders may be no classes.
      const bool has_labelled_training =
          files.lists.contains(Split::Train) && files.lists.at(Split::Train).is_labelled();
      if (files.lists.at(split).is_labelled() || (!folders.chosen.contains(split) && !has_labelled_training))
        take(std::move(files.lists.at(split)), split);
    }
    return files.lists.contains(Split::Train);
  }

  /// Nothing if its images have no labels.
  std::optional<Listing> read_split_folder(const Folder& folder, Split split) {
    if (std::optional<Listing> flat = split != Split::Train ? list_flat_imagenet(folder) : std::nullopt)
      return flat;
    LabelFiles files = find_label_files(folder, lists_, request_, split);
    if (files.lists.contains(split)) return std::move(files.lists.at(split).parts_for(split)[split]);
    if (const Folder* inner = wrapped_by(folder, request_); inner && inner->has_images())
      return read_split_folder(*inner, split);
    return read_images(folder, split);
  }

  std::optional<Listing> read_images(const Folder& folder, Split split) const {
    const std::string pattern = options_.config.label_pattern.value_or("");
    if (!pattern.empty()) return list_by_pattern(folder, pattern);
    const bool is_flat =
        folder.image_folders().empty() && (!folder.images.empty() || folder.subfolders().empty());
    if (std::optional<Listing> by_names = is_flat ? list_by_file_names(folder, split) : std::nullopt)
      return by_names;
    const bool has_named_classes = !is_flat && is_given(options_.config.good_class);
    if (options_.reads_conditions() && folder.has_images() && !has_named_classes) {
      const bool is_for_training = split == Split::Train && request_.is_training_data();
      if (const std::optional<bool> are_defective = is_all_defective(folder, is_for_training))
        return list_in_one_condition(folder, *are_defective);
    }
    return is_flat ? std::nullopt : std::optional(list_class_folders(folder, request_));
  }

  void read_unsplit_folder(const Folder& root) {
    if (!refusal_.empty() && !root.image_folders().empty()) return;
    if (!is_given(options_.config.label_pattern)) found_.splits.merge(list_splits_within_classes(root));
    std::optional<Listing> rest = has(Split::Train) ? std::nullopt : read_images(root, Split::Train);
    if (!rest) return;
    // Lists of the other splits may name images of these folders.
    const std::unordered_set<std::string> taken = listed_images();
    size_t kept = 0;
    for (size_t i = 0; i < rest->paths.size(); ++i) {
      if (!taken.empty() && taken.contains(request_.inventory->identity(rest->paths[i]))) continue;
      rest->paths[kept].swap(rest->paths[i]);
      rest->classes[kept++].swap(rest->classes[i]);
    }
    rest->paths.resize(kept);
    rest->classes.resize(kept);
    found_.splits[Split::Train] = std::move(*rest);
  }

  void refuse_unlabelled(const Folder& root, const SplitFolders& folders) {
    if (!refusal_.empty()) throw Error(refusal_);
    const bool has_train_folder = folders.chosen.contains(Split::Train);
    if ((!has_train_folder && !found_.splits.empty()) || !root.has_images()) return;
    account_for_data(request_, {}, lists_);
    const char* way_out =
        options_.reads_conditions()
            ? "put them in a folder named good, or in one named defective"
            : "sort them into a folder for each class, name a list of paths and labels with --train_csv, or "
              "take the label from each name with a --label_pattern such as '(.+)_\\d+'. If all are good, "
              "--task anomaly learns to find others";
    throw NoLabels(fmt::format("{}: its images have no labels; {}",
                               has_train_folder ? folders.chosen.at(Split::Train)->path : root.path,
                               way_out));
  }

  std::unordered_set<std::string> listed_images() const {
    std::unordered_set<std::string> images;
    for (const auto& [split, listing] : found_.splits) {
      if (!listing.from_list) continue;
      for (const std::string& path : listing.paths) images.insert(request_.inventory->identity(path));
    }
    return images;
  }

  /// Every image below the root that no split has, but for those of a second folder for one split.
  void count_unlabelled(const Folder& root, Folders accounted_for) {
    for (const Folder* folder : accounted_for)
      notice("{}: not used, since it is none of the training, validation and test splits", folder->path);
    for (auto& [split, listing] : found_.splits) {
      if (listing.from_list) listing.unlabelled = 0;  // a row without a label names one of those
      if (!listing.from_list) accounted_for.push_back(&request_.inventory->at(listing.origin));
    }
    std::set<const Folder*> skipped;
    for (const Folder* folder : accounted_for)
      std::ranges::copy(folder->tree(), std::inserter(skipped, skipped.end()));
    const std::unordered_set<std::string> listed = listed_images();
    for (const Folder* folder : root.tree()) {
      if (skipped.contains(folder)) continue;
      for (const std::string& name : folder->images)
        found_.unlabelled += !listed.contains(request_.inventory->identity(folder->below(name)));
    }
  }

  const DataRequest& request_;
  const DataOptions& options_;
  ListReader lists_;
  Listings found_;
  std::string refusal_;  ///< of `LabelFiles`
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
