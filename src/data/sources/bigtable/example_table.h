#pragma once

#include "data/sources/bigtable/table.h"

namespace resnet::bigtable {

/// A table laid out as the TPU program's: one tf.Example a row, under a split's prefix and a number.
class ExampleTable {
 public:
  /// Throws UsageError if the options are incomplete or their prefixes overlap.
  explicit ExampleTable(const BigtableOptions& options);

  /// Such as "bigtable://project/instance/table".
  const std::string& name() const { return name_; }
  const std::shared_ptr<Table>& table() const { return table_; }

  /// The keys that begin with `prefix`, without their values, from scans in parallel.
  std::vector<Row> list(const std::string& prefix) const;

  /// What `convert` keeps in one more row, as it does in a file beside shards. Empty if it did not write the
  /// table.
  std::string conversion_state() const;
  void set_conversion_state(const std::string& state) const;

  /// Gives the rows the present time.
  void write(std::vector<Row> rows) const;

 private:
  std::string name_, state_key_;
  std::shared_ptr<Table> table_;
};

}  // namespace resnet::bigtable
