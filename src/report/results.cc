#include "report/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/text.h"

namespace resnet {
namespace {

constexpr std::string_view kHeader = "epoch\thours\ttop1Accuracy\ttop5Accuracy\n";
constexpr size_t kHourDecimals = 9;

}  // namespace

ResultRow result_row(int64_t epoch, double train_seconds, const Evaluation& evaluation) {
  return {epoch, train_seconds, evaluation.score("top1").value_or(NAN),
          evaluation.score("top5").value_or(NAN)};
}

int64_t contest_epoch(int64_t step, int64_t examples, int64_t batch_size) {
  return examples >= batch_size ? step / (examples / batch_size)
                                : step * batch_size / std::max<int64_t>(examples, 1);
}

std::string format_results(const std::vector<ResultRow>& rows) {
  std::string text(kHeader);
  for (const auto& [epoch, seconds, top1, top5] : rows)
    text += fmt::format("{}\t{:.{}f}\t{:.2f}\t{:.2f}\n", epoch, seconds / 3600, kHourDecimals, 100 * top1,
                        100 * top5);
  return text;
}

bool are_own_results(std::string_view text) {
  const auto has_our_hours = [](std::string_view row) {
    const size_t point = row.find('.');
    return row.empty() ||
           (point != std::string_view::npos && row.find('\t', point) == point + 1 + kHourDecimals);
  };
  return text.starts_with(kHeader) &&
         std::ranges::all_of(split_lines(text.substr(kHeader.size())), has_our_hours);
}

}  // namespace resnet
