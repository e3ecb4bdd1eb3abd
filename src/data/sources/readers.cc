#include "data/sources/readers.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/cache/unpacked.h"
#include "data/sources/files/folder_roles.h"
#include "data/sources/layout.h"
#include "data/sources/other_formats.h"
#include "data/sources/unchanged.h"
#include "formats/archive.h"
#include "io/file.h"

namespace resnet {
namespace {

/// What the options point at.
enum class Given { Synthetic, InputFunction, Table, ShardPatterns, Lists, Archive, Folder };

struct Reader {
  Given given;
  std::optional<Contents> (*open)(const DataRequest& request);
  /// What it looks for in a folder, to tell a person whose folder no reader knows.
  std::string_view looks_for;
};

std::optional<Contents> open_archive(const DataRequest& request);
std::optional<Contents> open_wrapped(const DataRequest& request);
std::optional<Contents> refuse_packed(const DataRequest& request);

/// Asked in this order. Class folders come last, since nearly any folder passes for them.
constexpr Reader kReaders[] = {
    {Given::Synthetic, open_synthetic},
    {Given::InputFunction, open_custom_input},
    {Given::Table, open_bigtable},
    {Given::ShardPatterns, open_webdataset},
    {Given::ShardPatterns, open_shards},
    {Given::Lists, open_image_files},
    {Given::Archive, open_webdataset},
    {Given::Archive, open_archive, "a zip or tar file of any of these"},
    {Given::Folder, open_cifar, "CIFAR binaries"},
    {Given::Folder, open_idx, "IDX files"},
    {Given::Folder, open_shards, "TFRecord shards named train-* and validation-*, or as TFDS names them"},
    {Given::Folder, open_webdataset, "WebDataset shards"},
    {Given::Folder, open_wrapped},
    {Given::Folder, refuse_packed},
    {Given::Folder, open_image_files,
     "class folders of images (also under train/ and val/), train.csv and validation.csv"},
};

bool is_archive(const std::string& path) {
  if (!is_file(path) || has_other_format(path))
    return false;  // NumPy's and PyTorch's files are zip files too
  return has_archive_extension(path) || begins_like_archive(FileReader(path));
}

std::optional<Contents> open_archive(const DataRequest& request) {
  const std::string& archive = request.options.data_dir;
  DataRequest unpacked = request;
  unpacked.options.data_dir = unpacked_folder(archive);
  notice("{}: is unpacked in {}", archive, unpacked.options.data_dir);
  // That copy is one folder, and no reader unpacks what is in a folder: so archives cannot nest.
  return open_any_kind(unpacked);
}

/// Asks the readers above it about wrapped folders, such as TFDS's NAME/3.0.1.
std::optional<Contents> open_wrapped(const DataRequest& request) {
  DataRequest inner = request;
  while (const Folder* folder = wrapped_by(inner.folder(), request)) {
    inner.options.data_dir = folder->path;
    for (const Reader& reader : kReaders) {
      if (reader.open == open_wrapped) break;
      if (reader.given != Given::Folder) continue;
      if (std::optional<Contents> contents = reader.open(inner)) return contents;
    }
  }
  return std::nullopt;
}

std::optional<Contents> refuse_packed(const DataRequest& request) {
  refuse_packed_folder(request.folder());
  return std::nullopt;
}

void require_data_dir(const std::string& path) {
  if (path.find("://") != std::string::npos && !is_remote(path) && !file_info(path))
    fail("{}: only local and gs:// paths can be read; copy the data to one first", path);
  if (!file_info(path)) fail("{}: there is no such folder; check --data_dir", path);
  if (is_file(path)) refuse_other_format(path);
  if (!is_folder(path) && !is_among(extension_of(path), kListExtensions))
    fail("{}: is a file; give the folder that holds the data, or a zip, tar or 7z file of it", path);
}

Given what_is_given(const DataOptions& options) {
  const DataConfig& config = options.config;
  if (config.use_synthetic_data.value_or(false)) return Given::Synthetic;
  if (options.input) return Given::InputFunction;
  if (!options.bigtable.instance.empty()) return Given::Table;
  const bool names_shards = is_given(config.train_data_path) || is_given(config.eval_data_path);
  const bool names_lists =
      is_given(config.train_csv) || is_given(config.validation_csv) || is_given(config.test_csv);
  if (names_shards && names_lists) fail_usage("both TFRecord shards and CSV lists are given; use one kind");
  if (!options.data_dir.empty() && is_archive(options.data_dir)) return Given::Archive;
  if (!options.data_dir.empty()) require_data_dir(options.data_dir);
  if (names_shards) return Given::ShardPatterns;
  if (names_lists) return Given::Lists;
  if (options.data_dir.empty())
    fail_usage("no data given; use --data_dir, or --use_synthetic_data to try without");
  return is_folder(options.data_dir) ? Given::Folder : Given::Lists;
}

}  // namespace

Contents open_any_kind(const DataRequest& request) {
  const Given given = what_is_given(request.options);
  for (const Reader& reader : kReaders) {
    if (reader.given != given) continue;
    std::optional<Contents> contents = reader.open(request);
    if (!contents) continue;
    Dataset& dataset = contents->dataset;
    for (DataSplit* split : {&dataset.train, &dataset.validation, &dataset.test})
      require_unchanged_images(*split);
    return std::move(*contents);
  }
  fail_unknown_data(request.options.data_dir);
}

void fail_unknown_data(const std::string& path) {
  std::vector<std::string_view> kinds;
  for (const Reader& reader : kReaders) {
    if (!reader.looks_for.empty()) kinds.push_back(reader.looks_for);
  }
  std::ranges::reverse(kinds);  // the commonest first
  throw NoLabels(
      fmt::format("{}: holds no data that resnet knows. It reads {}", path, fmt::join(kinds, ", ")));
}

}  // namespace resnet
