#pragma once

#include "app/cli/flags.h"

namespace resnet {

/// Lets a command take its data as a plain argument, in place of --data_dir or of a pattern of shards.
class DataArgument {
 public:
  /// `flags` has the data's, and must not be parsed after this is gone.
  explicit DataArgument(Flags& flags);
  DataArgument(const DataArgument&) = delete;
  DataArgument& operator=(const DataArgument&) = delete;

 private:
  void give_to(Flags& flags) const;

  std::vector<std::string> words_;
};

}  // namespace resnet
