#pragma once

#include "app/cli/flags.h"
#include "data/dataset.h"
#include "runtime/host.h"

namespace resnet {

/// What a command is handed. It adds its flags, calls `flags.parse()`, works, and returns the exit status.
/// It reports a failure by throwing.
struct Invocation {
  Flags& flags;
  /// The parts of a user's program. Empty for the stock command.
  const Model& custom;
  /// After parsing, the ranks that run the command together.
  Group* group = &solo();

  /// After parsing: what the process lends to the library.
  Host host(std::vector<Observer*> observers = {}) const;
  /// After parsing, for a command that opens data by itself: checks the flags, and says which have no effect.
  DataOptions data_options(DataConfig config) const;
};

// Each has a file of its own, and a row in the table in main.cc.
int run_check(Invocation& invocation);
int run_label(Invocation& invocation);
int run_convert(Invocation& invocation);
int run_download(Invocation& invocation);
int run_train(Invocation& invocation);
int run_eval(Invocation& invocation);
int run_calibrate(Invocation& invocation);
int run_export(Invocation& invocation);
int run_serve(Invocation& invocation);
int run_info(Invocation& invocation);
int run_predict(Invocation& invocation);
int run_cache(Invocation& invocation);
int run_bench(Invocation& invocation);

}  // namespace resnet
