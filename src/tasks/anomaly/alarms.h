#pragma once

#include "tasks/task.h"

namespace resnet {

inline constexpr double kUsualFalseAlarms = 0.05;

/// Throws Error unless so many good images can show a rate of `false_alarms`.
void require_enough_for_alarm(int64_t good_images, double false_alarms);

/// From the scores of good images that the model has not seen. At most that share of new good images then
/// raise an alarm: nine times in ten, or with very few scores on average. Throws like
/// `require_enough_for_alarm`.
AlarmRule fit_alarm(std::vector<float> scores, double false_alarms);

/// The one that `calibrate` has set, or else that of the run.
float alarm_threshold(const CheckpointInfo& model);

/// The references must outlive it.
std::unique_ptr<Scorer> alarm_scorer(const DataSplit& split, const CheckpointInfo& model);
ScoreSheet alarm_sheet(const Evaluation& evaluation);

}  // namespace resnet
