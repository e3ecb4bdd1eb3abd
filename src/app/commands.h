#pragma once

#include "app/flags.h"
#include "cluster/group.h"
#include "resnet/model.h"

namespace resnet {

/// What a command is handed. It adds its flags, calls `flags.parse()`, works, and returns the exit status.
/// It reports a failure by throwing.
struct Invocation {
  Flags& flags;
  /// A user's model, or null for the built-in ResNets.
  const Model* custom_model;
  /// After parsing, the ranks that run the command together.
  Group* group = &solo();
};

/// The release, such as "0.1.0".
std::string_view version();
/// The commit that was built, or "unknown".
std::string_view commit();
/// Each optional part, and whether this build has it.
std::vector<std::pair<std::string, bool>> build_options();
/// Such as "with XLA, without MPI".
std::string describe_build();

// Each has a file of its own, and a row in the table in main.cc.
int run_check(Invocation& invocation);
int run_convert(Invocation& invocation);
int run_download(Invocation& invocation);
int run_train(Invocation& invocation);
int run_eval(Invocation& invocation);
int run_export(Invocation& invocation);
int run_serve(Invocation& invocation);
int run_info(Invocation& invocation);
int run_predict(Invocation& invocation);
int run_bench(Invocation& invocation);

}  // namespace resnet
