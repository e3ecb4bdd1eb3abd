#pragma once

#include <string>

#include "app/flags.h"
#include "data/dataset.h"
#include "resnet/model.h"

namespace resnet {

/// The flags that say where the data is and how it is loaded.
struct DataFlags {
  DataOptions options;
  std::string resize_mode = "crop";
  /// Whether training may mirror images, where its recipe would.
  bool random_flip = true;
  int loader_threads = 0;
  double max_bad_fraction = 0.01;
  std::string cache_dir;

  /// After parsing: puts --cache_dir into effect, and takes `custom`'s input function if it has one.
  void apply(Flags& flags, const Model* custom);

  /// Only where the data is and what its labels mean: all that `check` and `convert` need.
  void add_source_to(Flags& flags);
  /// Those, and what loading for evaluation needs.
  void add_evaluation_to(Flags& flags);
  /// Those, and what shapes the training examples.
  void add_to(Flags& flags);
};

/// The flags that name a table and the layout of its rows.
void add_bigtable_flags(Flags& flags, BigtableOptions& table);
/// After parsing: takes the project from --gcp_project if need be, and says which of those flags have no
/// effect.
void complete_bigtable(Flags& flags, BigtableOptions& table);

}  // namespace resnet
