// Opens data that is a file for each image, in class folders or in lists.
#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/error.h"
#include "core/notice.h"
#include "data/sources/files/file_classes.h"
#include "data/sources/files/file_conditions.h"
#include "data/sources/files/file_numbers.h"
#include "data/sources/hold_out.h"
#include "data/sources/layout.h"
#include "data/sources/readers.h"
#include "image/codecs/decode.h"
#include "io/file.h"

namespace resnet {
namespace {

using FileState = FileFacts::State;

class FileSource : public Source {
 public:
  explicit FileSource(ImageFiles files) {
    paths_.reserve(files.size());
    for (ImageFile& file : files) {
      paths_.push_back(std::move(file.path));
      missing_.push_back(file.facts.state == FileState::Missing);
    }
  }

  Example read(int64_t index) const override {
    // One that goes missing later is a read error: the disk may have gone with it.
    if (missing_[index])
      throw BadImage(is_pipe_or_device(paths_[index]) ? "it is a pipe or a device, not a file"
                                                      : "there is no such file");
    return {.file = read_image_file(paths_[index])};
  }

  std::string name(int64_t index) const override { return paths_.at(index); }

 private:
  std::vector<std::string> paths_;
  std::vector<bool> missing_;
};

/// Pictures of a format that we do not read must not pass for notes. Only the first few files are opened.
std::optional<Problem> find_unread_format(const std::vector<std::string>& paths) {
  constexpr size_t kMostOpened = 100;
  for (const std::string& path : std::span(paths).first(std::min(paths.size(), kMostOpened))) {
    const std::optional<std::string> format = unread_format(first_bytes_of(path));
    if (!format) continue;
    return Problem{path, "unread_format",
                   fmt::format("it is {}, and is passed over like any other such file; {}", *format,
                               way_to_convert(*format))};
  }
  return std::nullopt;
}

/// With `several`, the rows of one path become one file.
ImageFiles take_files(Listing& listing, bool several) {
  ImageFiles files;
  files.reserve(listing.paths.size());
  std::unordered_map<std::string, size_t> places;
  for (size_t row = 0; row < listing.paths.size(); ++row) {
    const size_t place = several ? places.try_emplace(listing.paths[row], files.size()).first->second : row;
    if (place == files.size())
      files.push_back(
          {.path = std::move(listing.paths[row]), .group = listing.groups.empty() ? 0 : listing.groups[row]});
    if (!several || !listing.classes[row].empty())
      files[place].class_names.push_back(std::move(listing.classes[row]));
  }
  return files;
}

/// With class folders, an image has several labels by being copied into each one's folder.
void merge_copies(ImageFiles& files, const std::string& origin) {
  ImageFiles merged;
  std::unordered_map<uint64_t, size_t> places;
  for (ImageFile& file : files) {
    const size_t place =
        file.is_usable() ? places.try_emplace(file.facts.key, merged.size()).first->second : merged.size();
    if (place == merged.size()) {
      merged.push_back(std::move(file));
    } else {
      merged[place].class_names.push_back(file.class_names.at(0));
    }
  }
  if (merged.size() < files.size())
    notice("{}: {} files are copies, each of which adds its class to the first", origin,
           files.size() - merged.size());
  files = std::move(merged);
}

/// The listed files, less the notes and videos in folders.
ImageFiles examine_listing(const DataRequest& request, Listing& listing, std::vector<Problem>& problems) {
  ImageFiles files = take_files(listing, request.options.reads_class_sets());
  examine_files(files, listing.origin);
  problems = listing.problems;
  std::vector<std::string> others;
  listing.passed_over += static_cast<int64_t>(std::erase_if(files, [&](const ImageFile& file) {
    const bool is_other =
        !listing.from_list && !file.facts.begins_like_image() && !has_image_extension(file.path);
    if (is_other && file.facts.was_read()) others.push_back(file.path);
    if (!is_other && file.facts.state == FileState::Unreadable)
      problems.push_back(
          fatal_problem(file.path, "unreadable", "it cannot be read; check its permissions and its disk"));
    return is_other;
  }));
  if (request.options.reads_class_sets() && !listing.from_list) merge_copies(files, listing.origin);
  if (listing.passed_over > 0)
    notice("{}: passed over {} files that are hidden or no images", listing.origin, listing.passed_over);
  if (std::optional<Problem> unread = find_unread_format(others)) {
    unread->fatal = files.empty();
    problems.insert(problems.begin(), std::move(*unread));
  }
  return files;
}

/// Takes the validation split out of `files`.
ImageFiles hold_out(const DataRequest& request, ImageFiles& files, Contents& contents) {
  std::vector<uint64_t> keys;
  std::vector<uint64_t> groups;
  for (const ImageFile& file : files) {
    keys.push_back(file.is_usable() ? file.facts.key : 0);
    groups.push_back(file.group != 0 ? file.group : keys.back());
  }
  const std::vector<bool> held = request.for_evaluation()
                                     ? choose_for_evaluation(request, keys, groups, contents.origin)
                                     : hold_out_for_training(request, keys, contents);
  ImageFiles kept, taken;
  kept.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i) (held[i] ? taken : kept).push_back(std::move(files[i]));
  files = request.for_evaluation() ? ImageFiles() : std::move(kept);
  return taken;
}

/// An evaluation needs only the split that it scores, or the one that that is held out from.
void keep_scored_listing(const DataRequest& request, Listings& listings) {
  for (const Split kept : {request.scored, Split::Validation, Split::Train}) {
    if (!listings.splits.contains(kept)) continue;
    std::erase_if(listings.splits, [&](const auto& entry) { return entry.first != kept; });
    return;
  }
  fail("{}: has only a test split; score it with --split test", listings.splits.begin()->second.origin);
}

FilesOfSplits examine_listings(const DataRequest& request, Listings& listings, Contents& contents) {
  FilesOfSplits splits = {{Split::Train, {}}, {Split::Validation, {}}, {Split::Test, {}}};
  for (auto& [split, listing] : listings.splits) {
    std::vector<Problem> problems;
    splits[split] = examine_listing(request, listing, problems);
    if (splits[split].empty() && problems.empty() && !request.is_unused_test(split)) {
      if (listing.from_list) fail("{}: has no row with both an image and a label", listing.origin);
      fail_unknown_data(listing.origin);
    }
    add_problems(contents, request, split, std::move(problems));
    contents.has_list |= listing.from_list;
    contents.dataset.unlabelled += listing.unlabelled;
  }
  return splits;
}

/// Counts the groups that the data's own splits cut through, and forgets groups that are not to be used.
void settle_groups(const DataRequest& request, const Listing& main, FilesOfSplits& splits,
                   Contents& contents) {
  constexpr size_t kFewestGroups = 10;
  if (main.group_column.empty()) return;
  std::unordered_map<uint64_t, std::set<Split>> sides;
  for (const auto& [split, files] : splits) {
    for (const ImageFile& file : files) sides[file.group].insert(split);
  }
  sides.erase(0);
  const int64_t cut = std::ranges::count_if(sides, [](const auto& group) { return group.second.size() > 1; });
  if (cut > 0) {
    contents.problems.push_back(
        {main.origin, "group_in_two_splits",
         fmt::format(
             "{} of the {} groups in {} have images in several splits, which flatters the score; give each "
             "group one split",
             cut, sides.size(), main.group_column)});
  }
  const bool are_enough = sides.size() >= kFewestGroups || is_given(request.options.config.group_column);
  contents.provenance.by_groups = request.own_record ? request.own_record->by_groups : are_enough;
  if (contents.provenance.by_groups)
    return notice("{}: each of the {} groups in {} stays on one side of any hold-out", main.origin,
                  sides.size(), main.group_column);
  notice("{}: the {} values of {} are not taken for groups; --group_column does that", main.origin,
         sides.size(), main.group_column);
  for (auto& [split, files] : splits) {
    for (ImageFile& file : files) file.group = 0;
  }
}

DataSplit file_split(ImageFiles files, TargetKind kind, ShapeTally& shapes) {
  DataSplit split = {.targets = Targets(kind)};
  const bool has_groups = std::ranges::any_of(files, &ImageFile::group);
  for (const ImageFile& file : files) {
    if (std::ranges::count(file.labels, -1) > 0) {
      split.targets.add_missing(Missing::UnknownClass);
    } else if (kind == TargetKind::Numbers) {
      file.numbers.empty() ? split.targets.add_missing(Missing::Unlabelled)
                           : split.targets.add_numbers(file.numbers);
    } else {
      split.targets.add_classes(file.labels);
    }
    split.keys.push_back(file.facts.key);
    if (has_groups) split.groups.push_back(file.group != 0 ? file.group : file.facts.key);
    if (file.is_usable()) shapes.add(file.facts.shape);
  }
  split.fingerprint = fingerprint_of(split, split.keys);
  split.source = std::make_shared<FileSource>(std::move(files));
  return split;
}

}  // namespace

std::optional<Contents> open_image_files(const DataRequest& request) {
  Listings listings = find_listings(request);
  if (listings.splits.empty()) fail_unknown_data(request.options.data_dir);
  if (request.for_evaluation()) keep_scored_listing(request, listings);
  const Listing& main = listings.splits.begin()->second;
  Contents contents = {
      .dataset = {.kind = main.from_list ? "CSV lists" : "class folders", .unlabelled = listings.unlabelled},
      .origin = main.origin,
      .validates_on_test = listings.validates_on_test};
  FilesOfSplits splits = examine_listings(request, listings, contents);
  ImageFiles &train = splits[Split::Train], &validation = splits[Split::Validation];
  const bool has_train = listings.splits.contains(Split::Train);
  settle_groups(request, main, splits, contents);
  const bool holds_out = has_train && !listings.splits.contains(Split::Validation);
  const bool holds_out_groups = holds_out && contents.provenance.by_groups && !request.for_evaluation();
  if (holds_out && !holds_out_groups) validation = hold_out(request, train, contents);
  const TargetKind kind = request.options.target_kind;
  if (kind == TargetKind::Numbers) {
    read_numbers(request, listings, splits, contents);
  } else if (kind == TargetKind::Condition) {
    read_conditions(request, splits, contents);
  } else {
    name_classes(request, listings, main, splits, contents);
    if (has_train && !request.for_evaluation()) require_usable_classes(splits, main, contents);
  }
  // In this order, a run is the same whatever the files are called and however they are listed.
  std::ranges::stable_sort(train, {},
                           [](const ImageFile& file) { return std::tie(file.labels, file.facts.key); });
  ShapeTally shapes;
  contents.dataset.train = file_split(std::move(train), kind, shapes);
  contents.dataset.validation = file_split(std::move(validation), kind, shapes);
  contents.dataset.image_shape = shapes.uniform();
  contents.dataset.test = file_split(std::move(splits[Split::Test]), kind, shapes);
  if (holds_out_groups)
    hold_out_instead(request, request.options.config.validation_fraction.value_or(kDefaultHoldOut), contents);
  return contents;
}

}  // namespace resnet
