#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/observer.h"

/// results.tsv, in DAWNBench's format.
namespace resnet {

struct ResultRow {
  int64_t epoch = 0;
  double train_seconds = 0, top1 = 0, top5 = 0;
};

/// A score that the task lacks is NaN.
ResultRow result_row(int64_t epoch, double train_seconds, const Evaluation& evaluation);

/// The contest counts an epoch as the whole batches that the data fills.
int64_t contest_epoch(int64_t step, int64_t examples, int64_t batch_size);

std::string format_results(const std::vector<ResultRow>& rows);

/// True if `format_results` could have written it. The original's file has the same name and header, but
/// other line ends and fewer decimals.
bool are_own_results(std::string_view text);

}  // namespace resnet
