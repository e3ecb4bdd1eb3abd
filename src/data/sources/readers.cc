#include "data/sources/readers.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "data/sources/layout.h"
#include "io/file.h"

namespace resnet {
namespace {

/// What the options point at.
enum class Given { Synthetic, InputFunction, Table, ShardPatterns, Lists, Folder };

struct Reader {
  Given given;
  std::optional<Contents> (*open)(const DataRequest& request);
  /// What it looks for in a folder, to tell a person whose folder no reader knows.
  std::string_view looks_for;
};

/// Asked in this order. Class folders come last, since nearly any folder passes for them.
constexpr Reader kReaders[] = {
    {Given::Synthetic, open_synthetic},
    {Given::InputFunction, open_custom_input},
    {Given::Table, open_bigtable},
    {Given::ShardPatterns, open_shards},
    {Given::Lists, open_image_files},
    {Given::Folder, open_cifar, "CIFAR binaries"},
    {Given::Folder, open_idx, "IDX files"},
    {Given::Folder, open_shards, "TFRecord shards named train-* and validation-*"},
    {Given::Folder, open_image_files,
     "class folders of images (also under train/ and val/), train.csv and validation.csv"},
};

void require_data_dir(const std::string& path) {
  if (path.find("://") != std::string::npos && !is_remote(path) && !file_info(path))
    fail("{}: only local and gs:// paths can be read; copy the data to one first", path);
  if (!file_info(path)) fail("{}: there is no such folder; check --data_dir", path);
  const std::string extension = extension_of(path);
  if (!is_folder(path) && extension != "csv" && extension != "tsv" && extension != "txt")
    fail("{}: is a file; give the folder that holds the data, and unpack an archive first", path);
}

Given what_is_given(const DataOptions& options) {
  if (options.use_synthetic_data) return Given::Synthetic;
  if (options.input) return Given::InputFunction;
  if (!options.bigtable.instance.empty()) return Given::Table;
  const bool names_shards = !options.train_data_path.empty() || !options.eval_data_path.empty();
  const bool names_lists =
      !options.train_csv.empty() || !options.validation_csv.empty() || !options.test_csv.empty();
  if (names_shards && names_lists) fail_usage("both TFRecord shards and CSV lists are given; use one kind");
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
    if (std::optional<Contents> contents = reader.open(request)) return std::move(*contents);
  }
  fail_unknown_data(request.options.data_dir);
}

void fail_unknown_data(const std::string& path) {
  std::vector<std::string_view> kinds;
  for (const Reader& reader : kReaders) {
    if (!reader.looks_for.empty()) kinds.push_back(reader.looks_for);
  }
  std::ranges::reverse(kinds);  // the commonest first
  fail("{}: holds no data that resnet knows. It reads {}", path, fmt::join(kinds, ", "));
}

}  // namespace resnet
