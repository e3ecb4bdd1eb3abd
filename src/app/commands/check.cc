#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/config_settings.h"
#include "api/hosted.h"
#include "app/cli/data_argument.h"
#include "app/commands/check_output.h"
#include "app/commands/commands.h"
#include "app/commands/data_observer.h"

namespace resnet {
namespace {

CheckResult check_with_progress(const CheckConfig& config, const Invocation& invocation) {
  DataObserver console("Checking");
  return check(config, invocation.host({&console}));
}

}  // namespace

int run_check(Invocation& invocation) {
  Flags& flags = invocation.flags;
  CheckConfig config = {.custom = invocation.custom};
  add_settings(flags, config);
  DataArgument data(flags);
  flags.parse();

  const CheckResult result = check_with_progress(config, invocation);
  flags.json() ? print_json(check_json(result)) : print_check(result);
  return std::ranges::any_of(result.problems, &Problem::fatal) ? 1 : 0;
}

}  // namespace resnet
