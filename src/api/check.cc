#include "api/config_settings.h"
#include "api/hosted.h"
#include "api/public_errors.h"
#include "inspect/check_data.h"
#include "report/html.h"

namespace resnet {
namespace {

void require_sensible_report(const CheckConfig& config) {
  if (!config.report) return;
  if (!config.pretrained) fail_usage("--report shows what a network finds; name one with --pretrained");
  if (!config.report->ends_with(".html"))
    fail_usage("--report takes the name of an .html file to write, not '{}'", *config.report);
  require_output(*config.report, kReport);
}

}  // namespace

CheckResult check(CheckConfig config, const Host& host) {
  return with_public_errors([&] {
    const Monitor monitor(host);
    const ContextScope scope(monitor.context(config.cache_dir));
    SettingList list = settings_of(config);
    list.validate();
    if (config.pretrained == "") config.pretrained.reset();
    require_sensible_report(config);
    return check_data(config, checked_data_options(list, config, config.custom), host, monitor);
  });
}

CheckResult check(const CheckConfig& config, const Controls& controls) {
  return check(config, host_of(controls));
}

}  // namespace resnet
