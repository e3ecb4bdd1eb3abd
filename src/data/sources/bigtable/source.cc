// Runs of rows become shards, so that a table is indexed, cached, shuffled and resumed as TFRecords are.
#include "core/error.h"
#include "core/random.h"
#include "data/sources/bigtable/example_table.h"
#include "data/sources/layout.h"
#include "data/sources/readers.h"
#include "data/sources/shards/shard_index.h"
#include "formats/tfrecord.h"

namespace resnet {
namespace {

using bigtable::Row;

constexpr size_t kRowsInShard = 64;

uint64_t version_of(std::span<const Row> rows) {
  uint64_t version = 0;
  for (const Row& row : rows)
    version = Random({version, hash_name(row.key), static_cast<uint64_t>(row.timestamp)}).bits();
  return version;
}

std::vector<Shard> shards_of_rows(const bigtable::ExampleTable& examples, const BigtableOptions& options,
                                  const std::string& prefix, const std::shared_ptr<PieceCache>& cache) {
  const std::vector<Row> all = examples.list(prefix);
  std::vector<Shard> shards;
  for (size_t first = 0; first < all.size(); first += kRowsInShard) {
    const std::span<const Row> rows =
        std::span(all).subspan(first, std::min(kRowsInShard, all.size() - first));
    const bigtable::KeyRange range = {rows.front().key, rows.back().key + '\0'};
    const std::string name = fmt::format("{}/{}:{}/{}..{}", examples.name(), options.column_family,
                                         options.column_qualifier, rows.front().key, rows.back().key);
    const uint64_t version = version_of(rows);
    const auto open = [=, table = examples.table()] {
      return cache->open(fmt::format("{} {}", name, version), [&] {
        const std::vector<Row> fetched = table->read(range, /*with_values=*/true);
        if (version_of(fetched) != version) throw IoError(name + ": changed while in use; start again");
        std::string records;
        for (const Row& row : fetched) records += frame_record(row.value);
        return records;
      });
    };
    shards.push_back({.path = name, .version = version, .remote = true, .open = open});
  }
  return shards;
}

}  // namespace

std::optional<Contents> open_bigtable(const DataRequest& request) {
  const BigtableOptions& options = request.options.bigtable;
  const bigtable::ExampleTable examples(options);
  require_finished_conversion(examples.name(), examples.conversion_state());
  const auto cache = std::make_shared<PieceCache>(request.options.cache_bytes());
  const auto fail_no_rows = [&](const std::string& prefix) {
    fail("{}: has no row '{}...' with the column {}:{}; check the --bigtable flags", examples.name(), prefix,
         options.column_family, options.column_qualifier);
  };
  const auto shards = [&](const std::string& prefix, bool needed) {
    std::vector<Shard> found = shards_of_rows(examples, options, prefix, cache);
    if (needed && found.empty()) fail_no_rows(prefix);
    return found;
  };
  const std::string test_prefix = options.test_prefix();
  const auto test_shards = [&] {
    return test_prefix.empty() ? std::vector<Shard>() : shards(test_prefix, false);
  };
  ShardSplits splits = {.kind = "Bigtable rows",
                        .origin = examples.name(),
                        .train = [&] { return shards(options.train_prefix, !request.for_evaluation()); },
                        .validation = shards(options.eval_prefix, false),
                        .test = test_shards};
  if (splits.validation.empty()) {
    splits.validation = test_shards();
    splits.validates_on_test = !splits.validation.empty();
    splits.test = [] { return std::vector<Shard>(); };
  }
  if (splits.validation.empty() && request.for_evaluation()) fail_no_rows(options.eval_prefix);
  splits.description = fmt::format("train from '{}...'", options.train_prefix);
  if (!splits.validation.empty())
    splits.description += fmt::format(", validation from '{}...'",
                                      splits.validates_on_test ? test_prefix : options.eval_prefix);
  return read_shards(request, std::move(splits));
}

}  // namespace resnet
