#pragma once

#include "report/run_report.h"
#include "resnet/config.h"
#include "runtime/host.h"
#include "train/run_folder.h"

/// What a run's folder tells of its model's scores.
namespace resnet {

/// Records the scores, for `resnet info` to compare, and writes the report. The model must have been
/// declared. Returns the report's path, which is empty if a file of the user's is in the way.
std::string publish_result(const RunFolder& folder, const ReportSubject& subject, const Metrics& scores);

/// If `checkpoint` is a run's model and that has a report, writes it anew for the model as it is now, on the
/// data of `config`. A failure or a request to stop leaves the old one, with a notice.
void refresh_report(const std::string& checkpoint, EvaluateConfig config, const Host& host);

}  // namespace resnet
