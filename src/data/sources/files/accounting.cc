#include "data/sources/files/accounting.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/error.h"
#include "data/sources/files/leftover_files.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kMaskWords = "mask masks seg gt";

/// A name such as 1_mask.png, cut into what it may share with another image and a pattern for the rest.
struct NameParts {
  std::string shared, pattern;
};

NameParts parts_of(const std::string& path, const std::unordered_set<std::string>& stems) {
  constexpr std::string_view kSeparators = "_-. ", kDigits = "0123456789";
  const std::string folder = parent_path(path), name = base_name(path), stem = stem_of(name);
  const auto cut_at = [&](size_t end) {
    return NameParts{join_path(folder, stem.substr(0, end)), "*" + name.substr(end)};
  };
  const size_t first = stem.find_first_of(kSeparators), last = stem.find_last_of(kSeparators);
  if (first != std::string::npos && is_among(lower_ascii(stem.substr(0, first)), kMaskWords))
    return {join_path(folder, stem.substr(first + 1)), stem.substr(0, first + 1) + "*"};
  for (size_t end = stem.find_first_not_of(kDigits, 1); end < stem.size();
       end = stem.find_first_not_of(kDigits, end + 1)) {
    if (stems.contains(cut_at(end).shared)) return cut_at(end);
  }
  const bool ends_in_word =
      last != std::string::npos && stem.find_first_of(kDigits, last) == std::string::npos;
  return cut_at(ends_in_word ? last : stem.size());
}

void refuse_pairs(const Listing& listing) {
  constexpr size_t kImagesSampled = 10'000;
  const std::span sample = std::span(listing.paths).first(std::min(listing.paths.size(), kImagesSampled));
  std::unordered_set<std::string> stems;
  for (const std::string& path : sample) stems.insert(stem_of(path));
  std::unordered_map<std::string, size_t> first_sharing;
  std::map<std::string, size_t> pairs_by_pattern;
  for (size_t i = 0; i < sample.size(); ++i) {
    if (!has_image_extension(sample[i])) continue;
    const auto [shared, pattern] = parts_of(sample[i], stems);
    const size_t first = first_sharing.try_emplace(shared, i).first->second;
    if (first == i || listing.classes[first] != listing.classes[i]) continue;
    if (!is_many(++pairs_by_pattern[pattern], std::ssize(sample) / 2)) continue;
    const std::string other = parts_of(sample[first], stems).pattern;
    fail(
        "{}: pairs off with {}, as many images here do, so one of each pair may be a mask or a copy; pass "
        "over those as with --ignore '{}', or pass --keep_pairs",
        sample[i], base_name(sample[first]), other.size() > pattern.size() ? other : pattern);
  }
}

using ClassCounts = std::map<std::string, int64_t>;

bool means_no_label(const std::string& name) {
  return has_word(name, "unlabeled unlabelled untagged unsorted unclassified uncategorized uncategorised") ||
         is_among(letters_of(name),
                  "nolabel nolabels noclass notlabeled notlabelled unassigned todo tolabel tosort");
}

bool may_be_no_class(const std::string& folder, const ClassCounts& counts) {
  const auto is_generic = [](const auto& entry) { return is_among(letters_of(entry.first), kGenericWords); };
  const size_t last = folder.find_last_of("_- ");
  const bool has_masks_of_class = last != std::string::npos && counts.contains(folder.substr(0, last)) &&
                                  has_word(folder.substr(last), kMaskWords);
  // "train" and "test_tube" are things.
  const bool is_split =
      split_in_name(folder) > Split::Train &&
      (words_of(folder).size() == 1 || has_word(folder, kGenericWords) || has_word(folder, "set"));
  return means_no_label(folder) || has_masks_of_class || is_split ||
         (counts.size() > 1 && std::ranges::all_of(counts, is_generic)) ||
         is_among(letters_of(folder), "unknown images imgs masks labels annotations groundtruth");
}

/// Whether one or two labels have one image, and all the others many.
bool are_singles_odd(const ClassCounts& counts) {
  constexpr int64_t kMostOddValues = 2, kFewestOfAClass = 5;
  const int64_t singles = std::ranges::count(counts | std::views::values, 1);
  const int64_t common =
      std::ranges::count_if(counts, [](const auto& entry) { return entry.second >= kFewestOfAClass; });
  return singles <= kMostOddValues && common >= 2 && singles + common == std::ssize(counts);
}

}  // namespace

void account_for_data(const DataRequest& request, const Listings& listings, ListReader& reader) {
  refuse_leftover_files(request, listings, reader);
  if (request.options.config.keep_pairs.value_or(false)) return;
  for (const auto& [split, listing] : listings.splits) {
    if (!listing.from_list && !request.is_unused_test(split)) refuse_pairs(listing);
  }
}

void account_for_classes(const FilesOfSplits& splits, const Listing& main) {
  ClassCounts counts;
  for (const Split split : {Split::Train, Split::Validation}) {
    for (const ImageFile& file : splits.at(split)) {
      for (const std::string& name : file.class_names) ++counts[name];
    }
  }
  const bool singles_are_odd = main.from_list && are_singles_odd(counts);
  for (const auto& [name, count] : counts) {
    if (main.classes_are_folders && may_be_no_class(name, counts)) {
      fail(
          "{}: folders such as '{}' are often not classes. Pass over it with --ignore '{}', name a list of "
          "labels with --train_csv, or list all the classes in a --labels_file",
          main.origin, name, name);
    }
    const bool is_odd = name == "?" || (name == "-1" && counts.size() > 2) || (count == 1 && singles_are_odd);
    if (!main.classes_are_folders && (is_odd || means_no_label(name))) {
      fail(
          "{}: the label '{}', on {} of its images, may be a mistake or mean no label; correct or empty it, "
          "or list all the classes in a --labels_file",
          main.origin, name, count);
    }
  }
}

}  // namespace resnet
