#include "data/dataset.h"

#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/contents.h"
#include "data/sources/layout.h"
#include "data/cache/pixel_cache.h"
#include "io/file.h"
#include "io/sha256.h"

namespace resnet {
namespace {

void require_data_dir(const std::string& path) {
  if (path.find("://") != std::string::npos && !is_remote(path) && !file_info(path))
    fail("{}: only local and gs:// paths can be read; copy the data to one first", path);
  if (!file_info(path)) fail("{}: there is no such folder; check --data_dir", path);
  const std::string extension = extension_of(path);
  if (!is_folder(path) && extension != "csv" && extension != "tsv" && extension != "txt")
    fail("{}: is a file; give the folder that holds the data, and unpack an archive first", path);
}

Contents recognise(const DataRequest& request) {
  const DataOptions& options = request.options;
  if (options.use_synthetic_data) return open_synthetic(request);
  if (options.input) return open_custom_input(request);
  if (!options.bigtable.instance.empty()) return open_bigtable(request);
  const bool names_shards = !options.train_data_path.empty() || !options.eval_data_path.empty();
  const bool names_lists = !options.train_csv.empty() || !options.validation_csv.empty();
  if (names_shards && names_lists) fail_usage("both TFRecord shards and CSV lists are given; use one kind");
  if (!names_shards && !names_lists && options.data_dir.empty())
    fail_usage("no data given; use --data_dir, or --use_synthetic_data to try without");
  if (!options.data_dir.empty()) require_data_dir(options.data_dir);
  std::optional<Contents> contents;
  if (!names_shards && !names_lists && is_folder(options.data_dir)) {
    contents = open_cifar(request);
    if (!contents) contents = open_idx(request);
  }
  if (!contents && !names_lists) contents = open_shards(request);
  return contents ? std::move(*contents) : open_image_files(request);
}

/// Says which flags this kind of data gave no use for.
void note_unused_options(const DataRequest& request, const Contents& contents) {
  const DataOptions& options = request.options;
  if (options.validation_fraction.value_or(0) > 0 && contents.provenance.validation_fraction == 0 &&
      !request.for_evaluation())
    notice(
        "--validation_fraction has no effect: it applies only to class folders or a list with no validation "
        "split");
  if (options.label_offset && !contents.provenance.label_offset)
    notice(
        "--label_offset has no effect: it applies only to TFRecords, and to lists that number the lines of a "
        "labels file");
}

void add_cache(const DataOptions& options, Dataset& dataset) {
  if (!options.use_cache) return;
  const int64_t capacity = std::min(available_memory() / 4, int64_t{4} << 30);
  dataset.train.cache = dataset.validation.cache = std::make_shared<PixelCache>(capacity);
}

}  // namespace

bool DataOptions::is_remote() const {
  return !bigtable.instance.empty() || resnet::is_remote(data_dir) || resnet::is_remote(train_data_path) ||
         resnet::is_remote(eval_data_path);
}

Contents open_contents(const DataRequest& request) {
  Contents contents = recognise(request);
  note_unused_options(request, contents);
  const std::optional<int> expected = request.options.num_label_classes;
  const std::vector<std::string>& names = contents.dataset.class_names;
  if (expected && *expected != std::ssize(names) && !request.for_evaluation())
    fail(
        "{}: has {} classes, but --num_label_classes is {}; leave the flag out, since classes come from the "
        "data",
        contents.origin, names.size(), *expected);
  return contents;
}

void refuse_fatal_problems(const Contents& contents) {
  const std::vector<Problem>& problems = contents.problems;
  const auto first = std::ranges::find_if(problems, &Problem::fatal);
  if (first != problems.end()) {
    const int64_t more = std::ranges::count_if(problems, &Problem::fatal) - 1;
    fail("{}: {}{}", first->file, first->message,
         more > 0 ? fmt::format(" (`resnet check` lists {} more)", more) : "");
  }
  for (const Problem& problem : problems) notice("{}: {}", problem.file, problem.message);
}

Dataset open_training_data(const DataOptions& options) {
  Contents contents = open_contents({options});
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  if (dataset.train.empty())
    fail("{}: has no training split; it needs a train/ folder, a train.csv or train-* shards",
         contents.origin);
  const std::vector<int64_t> counts = class_counts(dataset.train, std::ssize(dataset.class_names));
  std::vector<std::string> present, absent;
  for (size_t i = 0; i < counts.size(); ++i)
    (counts[i] > 0 ? present : absent).push_back(dataset.class_names[i]);
  if (present.size() < 2) {
    fail(
        "{}: has only the class {}, and training needs at least two classes; with folders, --data_dir must "
        "hold one for each class",
        contents.origin, quote_some(present));
  }
  if (!absent.empty() && !dataset.synthetic)
    notice("{}: has no training images of {}", contents.origin, quote_some(absent));
  Sha256 hash;
  hash.add(dataset.train.fingerprint);
  for (const std::string& name : dataset.class_names) hash.add(name + '\0');
  dataset.fingerprint = hash.finish().substr(0, 16);
  dataset.record = serialize_provenance(contents.provenance);
  add_cache(options, dataset);
  return std::move(dataset);
}

Split open_evaluation_data(const DataOptions& options, const std::vector<std::string>& class_names,
                           const std::string& record) {
  Contents contents = open_contents(
      {options, &class_names, record.empty() ? std::nullopt : std::optional(parse_provenance(record))});
  Dataset& dataset = contents.dataset;
  refuse_fatal_problems(contents);
  add_cache(options, dataset);
  return relabel(std::move(dataset.validation), dataset.class_names, class_names);
}

ImageShape model_input_shape(const Dataset& dataset, std::optional<int> image_size) {
  constexpr int kUsualSide = 224;
  const ImageShape data = dataset.image_shape.value_or(ImageShape{kUsualSide, kUsualSide});
  if (!image_size && std::max(data.height, data.width) <= kUsualSide) return data;
  return {image_size.value_or(kUsualSide), image_size.value_or(kUsualSide), data.channels};
}

}  // namespace resnet
