#include "data/sources/bigtable/example_table.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "core/error.h"
#include "core/thread_pool.h"

namespace resnet::bigtable {
namespace {

KeyRange range_of_prefix(const std::string& prefix) {
  std::string end = prefix.substr(0, prefix.find_last_not_of('\xFF') + 1);
  if (!end.empty()) end.back() = static_cast<char>(static_cast<uint8_t>(end.back()) + 1);
  return {prefix, end};
}

// Tables keep time in microseconds, but take only whole milliseconds.
int64_t present_timestamp() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count() * 1000;
}

}  // namespace

ExampleTable::ExampleTable(const BigtableOptions& options)
    : name_(fmt::format("bigtable://{}/{}/{}", options.project, options.instance, options.table)),
      state_key_("#resnet-conversion#" + options.train_prefix) {
  for (const auto& [flag, value] : {std::pair("project", options.project),
                                    {"table", options.table},
                                    {"train_prefix", options.train_prefix},
                                    {"eval_prefix", options.eval_prefix},
                                    {"column_family", options.column_family},
                                    {"column_qualifier", options.column_qualifier}}) {
    if (value.empty()) fail_usage("--bigtable_instance needs --bigtable_{}, which is empty", flag);
  }
  if (options.train_prefix.starts_with(options.eval_prefix) ||
      options.eval_prefix.starts_with(options.train_prefix))
    fail_usage(
        "--bigtable_train_prefix and --bigtable_eval_prefix overlap, so a row could be in both splits");
  table_ = open_table(options, name_);
}

std::vector<Row> ExampleTable::list(const std::string& prefix) const {
  constexpr int kScans = 16;
  const KeyRange all = range_of_prefix(prefix);
  std::set<std::string> cuts = {all.first};
  for (const std::string& key : table_->sample_keys()) {
    if (key.starts_with(prefix)) cuts.insert(key);
  }
  std::vector<std::string> bounds(cuts.begin(), cuts.end());
  bounds.push_back(all.end);
  std::vector<std::vector<Row>> parts(cuts.size());
  ThreadPool(kScans).for_each(
      std::ssize(parts), [&](int64_t i, int) { parts[i] = table_->read({bounds[i], bounds[i + 1]}, false); });
  std::vector<Row> rows;
  for (std::vector<Row>& part : parts) std::ranges::move(part, std::back_inserter(rows));
  return rows;
}

std::string ExampleTable::conversion_state() const {
  const std::vector<Row> rows = table_->read({state_key_, state_key_ + '\0'}, true);
  return rows.empty() ? "" : rows[0].value;
}

void ExampleTable::set_conversion_state(const std::string& state) const {
  // Later than the cell that it replaces, whichever machine's clock wrote that.
  const std::vector<Row> rows = table_->read({state_key_, state_key_ + '\0'}, false);
  table_->write(
      {{state_key_, std::max(present_timestamp(), rows.empty() ? 0 : rows[0].timestamp + 1000), state}});
}

void ExampleTable::write(std::vector<Row> rows) const {
  for (Row& row : rows) row.timestamp = present_timestamp();
  table_->write(rows);
}

}  // namespace resnet::bigtable
