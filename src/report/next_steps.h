#pragma once

#include "report/run_report.h"

namespace resnet {

/// What the run's own numbers suggest, the most promising first. Nothing for a model that is not a run's.
std::vector<NextStep> next_steps(const ReportSubject& subject, const Metrics& metrics);

/// Such as "resnet predict --model_dir runs/photos", for a shell.
std::string command_on_model(std::string_view command, const Checkpoint& model);

}  // namespace resnet
