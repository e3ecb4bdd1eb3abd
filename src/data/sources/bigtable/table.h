#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/dataset.h"

namespace resnet::bigtable {

struct Row {
  std::string key;
  int64_t timestamp = 0;
  std::string value;
};

/// The keys from `first` up to but not including `end`. An empty `end` is the table's.
struct KeyRange {
  std::string first, end;
};

/// The newest cells of one column. Safe from any thread. Calls retry what is transient, and throw IoError.
class Table {
 public:
  virtual ~Table() = default;

  /// In order of key, each once even if the stream breaks.
  virtual std::vector<Row> read(const KeyRange& range, bool with_values) = 0;
  /// Keys that cut the table into parts of about one size.
  virtual std::vector<std::string> sample_keys() = 0;
  virtual void write(const std::vector<Row>& rows) = 0;
};

/// Talks to $BIGTABLE_EMULATOR_HOST if that is set. `name` is for messages.
std::shared_ptr<Table> open_table(const BigtableOptions& options, const std::string& name);

}  // namespace resnet::bigtable
