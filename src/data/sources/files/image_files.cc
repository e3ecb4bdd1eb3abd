#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/sources/files/file_facts.h"
#include "data/sources/files/listing.h"
#include "data/sources/layout.h"
#include "data/sources/readers.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using FileState = FileFacts::State;

struct ImageFile {
  std::string path;
  std::string class_name;
  FileFacts facts;
  int32_t label = -1;
};
using ImageFiles = std::vector<ImageFile>;

class FileSource : public Source {
 public:
  explicit FileSource(ImageFiles files) {
    for (ImageFile& file : files) {
      paths_.push_back(std::move(file.path));
      missing_.push_back(file.facts.state == FileState::Missing);
    }
  }

  Example read(int64_t index) const override {
    // One that goes missing later is a read error: the disk may have gone with it.
    if (missing_[index]) throw BadImage("there is no such file");
    return {.file = read_image_file(paths_[index])};
  }

  std::string name(int64_t index) const override { return paths_.at(index); }

 private:
  std::vector<std::string> paths_;
  std::vector<bool> missing_;
};

/// The listed files, less the notes and videos in folders.
ImageFiles examine_listing(Listing& listing, std::vector<Problem>& problems) {
  const std::vector<FileFacts> facts = examine_files(listing.paths, listing.origin);
  problems.insert(problems.end(), listing.problems.begin(), listing.problems.end());
  ImageFiles files;
  for (size_t i = 0; i < facts.size(); ++i) {
    const bool meant_as_image =
        listing.from_list || facts[i].begins_like_image() || has_image_extension(listing.paths[i]);
    if (!meant_as_image) {
      ++listing.passed_over;
      continue;
    }
    if (facts[i].state == FileState::Unreadable)
      problems.push_back(fatal_problem(listing.paths[i], "unreadable",
                                       "it cannot be read; check its permissions and its disk"));
    files.push_back({std::move(listing.paths[i]), std::move(listing.classes[i]), facts[i]});
  }
  if (listing.passed_over > 0)
    notice("{}: passed over {} files that are hidden or no images", listing.origin, listing.passed_over);
  if (files.empty() && listing.problems.empty()) fail_unknown_data(listing.origin);
  return files;
}

/// Goes by content alone, so that no copy, new name or new photo moves an image across.
ImageFiles take_hold_out(ImageFiles& files, double fraction) {
  const auto held = std::ranges::stable_partition(files, [&](const ImageFile& file) {
    return file.facts.state != FileState::Image ||
           Random({hash_name("hold-out"), file.facts.key}).uniform() >= fraction;
  });
  ImageFiles hold_out(std::make_move_iterator(held.begin()), std::make_move_iterator(held.end()));
  files.erase(held.begin(), held.end());
  return hold_out;
}

ImageFiles hold_out_for_training(const DataRequest& request, ImageFiles& files, Contents& contents) {
  constexpr double kDefaultFraction = 0.1;
  const double fraction = request.options.validation_fraction.value_or(kDefaultFraction);
  contents.provenance.validation_fraction = fraction;
  const size_t total = files.size();
  ImageFiles hold_out = take_hold_out(files, fraction);
  if (fraction > 0)
    notice("{}: has no validation split, so {} of its {} images are held out (--validation_fraction {})",
           contents.origin, hold_out.size(), total, fraction);
  return hold_out;
}

/// Of files that come with no split, those that it is fair to score.
ImageFiles choose_for_evaluation(const DataRequest& request, ImageFiles files, const std::string& origin) {
  const Provenance trained_on = request.trained_on.value_or(Provenance{});
  std::set<uint64_t> seen;
  for (const ImageFile& file : files) {
    if (std::ranges::binary_search(trained_on.sample, file.facts.key)) seen.insert(file.facts.key);
  }
  const bool is_training_data = seen.size() > trained_on.sample.size() / 2;
  const double fraction =
      request.options.validation_fraction.value_or(is_training_data ? trained_on.validation_fraction : 0);
  if (fraction == 0) {
    if (!seen.empty())
      notice("{}: holds images that the model was trained on, so its score will flatter the model", origin);
    return files;
  }
  if (!seen.empty() && fraction > trained_on.validation_fraction)
    notice("{}: the run held out only {}, so this hold-out has images that it was trained on", origin,
           trained_on.validation_fraction);
  const size_t total = files.size();
  ImageFiles hold_out = take_hold_out(files, fraction);
  if (hold_out.empty())
    fail("{}: none of its {} images falls in the hold-out of {}; score another folder", origin, total,
         fraction);
  notice(
      "{}: scoring the {} of its {} images that are held out from training (--validation_fraction 0 scores "
      "all)",
      origin, hold_out.size(), total);
  return hold_out;
}

/// Lists may give a class by its number in the labels file, from 0 or from 1.
void name_numeric_labels(const DataRequest& request, const LabelsFile& file, std::span<ImageFiles> splits,
                         Contents& contents) {
  std::set<int64_t> used;
  for (const ImageFiles& split : splits) {
    for (const ImageFile& image : split) {
      const std::optional<int64_t> number = parse_integer(image.class_name);
      if (!number) return;
      used.insert(*number);
    }
  }
  const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
  if (used.empty() || std::ranges::any_of(file.names, is_number)) return;
  std::optional<int> offset = request.options.label_offset;
  if (!offset) offset = infer_label_offset(used, std::ssize(file.names));
  if (!offset && request.trained_on) offset = request.trained_on->label_offset;
  if (!offset) fail_ambiguous_offset(contents.origin, used);
  notice("{}: its labels are taken as lines of {}, counted from {}", contents.origin, file.path, *offset);
  contents.provenance.label_offset = offset;
  for (ImageFiles& split : splits) {
    for (ImageFile& image : split) {
      const int64_t number = parse_integer(image.class_name).value_or(-1);
      if (number >= *offset && number - *offset < std::ssize(file.names))
        image.class_name = file.names[number - *offset];
    }
  }
}

std::vector<std::string> classes_present(std::span<const ImageFiles> splits,
                                         const std::optional<Listing>& train) {
  std::set<std::string> names;
  for (const ImageFiles& split : splits) {
    for (const ImageFile& file : split) names.insert(file.class_name);
  }
  if (train) {
    for (const std::string& folder : train->class_folders) names.insert(class_name(base_name(folder)));
  }
  std::map<std::string, std::string> spellings;
  for (const std::string& name : names) {
    const auto [other, is_new] = spellings.emplace(lower_ascii(name), name);
    if (!is_new)
      notice("'{}' and '{}' are two classes; if they are one, spell them alike", other->second, name);
  }
  return ordered_classes(names);
}

void assign_labels(ImageFiles& files, const std::string& labels_path, Contents& contents) {
  const std::map<std::string, int32_t> positions = class_positions(contents.dataset.class_names);
  for (ImageFile& file : files) {
    if (const auto found = positions.find(file.class_name); found != positions.end()) {
      file.label = found->second;
    } else {
      contents.problems.push_back(
          fatal_problem(file.path, "label_out_of_range",
                        fmt::format("its class '{}' is not in {}; add it there, or correct the label",
                                    file.class_name, labels_path)));
    }
  }
}

const char* advice_for_missing_class(const std::string& path, bool held_out) {
  if (held_out) return "all of them are held out: add images or lower --validation_fraction";
  if (is_file(path) || is_folder(path)) return "add some, check the spelling, or remove the class";
  return "this file is missing, and paths must be relative to the list";
}

/// A class that the data has must have an image to learn it from. One that only the labels file has need not.
void require_usable_classes(const ImageFiles& train, const ImageFiles& validation, const Listing& listing,
                            Contents& contents) {
  std::map<std::string, std::string> lacking;  // each class, and a path to show for it
  for (const std::string& folder : listing.class_folders)
    lacking.emplace(class_name(base_name(folder)), folder);
  for (const ImageFiles* split : {&train, &validation}) {
    for (const ImageFile& file : *split) {
      if (file.label >= 0) lacking.try_emplace(file.class_name, file.path);
    }
  }
  for (const ImageFile& file : train) {
    if (file.facts.state == FileState::Image) lacking.erase(file.class_name);
  }
  for (const auto& [name, path] : lacking) {
    const bool held_out = contents.provenance.validation_fraction > 0 &&
                          std::ranges::count(validation, name, &ImageFile::class_name) > 0;
    const char* advice = advice_for_missing_class(path, held_out);
    contents.problems.push_back(fatal_problem(
        path, "missing_class",
        fmt::format("the class '{}' has no usable training image in {}; {}", name, listing.origin, advice)));
  }
}

DataSplit file_split(ImageFiles files, ShapeTally& shapes) {
  DataSplit split;
  std::vector<uint64_t> keys;
  for (const ImageFile& file : files) {
    split.labels.push_back(file.label);
    keys.push_back(file.facts.key);
    if (file.facts.state == FileState::Image) shapes.add(file.facts.shape);
  }
  split.fingerprint = split_fingerprint(split.labels, keys);
  split.source = std::make_shared<FileSource>(std::move(files));
  return split;
}

void name_classes(const DataRequest& request, const Listings& listings, const Listing& main,
                  std::span<ImageFiles> splits, Contents& contents) {
  const DataOptions& options = request.options;
  const bool has_labels_file = main.from_list || !options.labels_file.empty();
  const std::optional<LabelsFile> file =
      has_labels_file ? find_labels_file(options, parent_path(main.origin)) : std::nullopt;
  if (file) name_numeric_labels(request, *file, splits, contents);
  contents.dataset.class_names = file ? file->names : classes_present(splits, listings.train);
  for (ImageFiles& split : splits) assign_labels(split, file ? file->path : "", contents);
}

}  // namespace

std::optional<Contents> open_image_files(const DataRequest& request) {
  Listings listings = find_listings(request);
  if (!listings.train && !listings.validation) fail_usage("no data given; use --data_dir");
  const Listing& main = listings.train ? *listings.train : *listings.validation;
  Contents contents = {.dataset = {.kind = main.from_list ? "CSV lists" : "class folders"},
                       .origin = main.origin};
  ImageFiles splits[2];
  auto& [train, validation] = splits;
  if (listings.train) train = examine_listing(*listings.train, contents.problems);
  if (listings.validation) {
    validation = examine_listing(*listings.validation, contents.problems);
  } else if (request.for_evaluation()) {
    validation = choose_for_evaluation(request, std::exchange(train, {}), main.origin);
  } else {
    validation = hold_out_for_training(request, train, contents);
  }
  name_classes(request, listings, main, splits, contents);
  if (listings.train && !request.for_evaluation()) require_usable_classes(train, validation, main, contents);
  // In this order, a run is the same whatever the files are called and however they are listed.
  std::ranges::stable_sort(train, {},
                           [](const ImageFile& file) { return std::pair(file.label, file.facts.key); });
  for (const ImageFile& file : train) {
    if (file.facts.state == FileState::Image) contents.provenance.add_to_sample(file.facts.key);
  }
  ShapeTally shapes;
  contents.dataset.train = file_split(std::move(train), shapes);
  contents.dataset.validation = file_split(std::move(validation), shapes);
  contents.dataset.image_shape = shapes.uniform();
  return contents;
}

}  // namespace resnet
