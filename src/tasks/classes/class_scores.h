#pragma once

#include <string>
#include <vector>

#include "tasks/criteria.h"
#include "tasks/metrics.h"
#include "tasks/score_sheet.h"

/// The scores that tasks with classes share.
namespace resnet {

/// From the counts, `loss`, `top5`, `balanced_accuracy`, `majority_share` and the areas, works out the rest,
/// and lists them all in `scores`. `hits` is how many examples were answered wholly right.
void complete_class_scores(Metrics& metrics, int64_t hits, int64_t answers_of_each_example);

/// `top1` is the headline, under the task's own words for it.
std::vector<Criterion> class_criteria(const std::string& top1_label, const std::string& top1_caption);

/// Such as "95% interval 75.1% to 77.8%, on 3670 images".
std::string describe_top1_interval(const Evaluation& evaluation);

/// Adds the lines, and the cards that follow a task's own. `answer` is what an image has one of.
void complete_class_sheet(ScoreSheet& sheet, const Evaluation& evaluation, std::string_view answer);

}  // namespace resnet
