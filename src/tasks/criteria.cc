#include "tasks/criteria.h"

#include "core/error.h"

namespace resnet {
namespace {

template <auto kField>
std::optional<double> field(const Evaluation& evaluation) {
  return evaluation.*kField;
}

constexpr Criterion kCriteria[] = {
    {"top1", "top-1", field<&Evaluation::top1>},
    {"balanced_accuracy", "balanced accuracy", field<&Evaluation::balanced_accuracy>},
    {"f1", "F1", field<&Evaluation::f1>},
    {"roc_auc", "ROC AUC", field<&Evaluation::roc_auc>},
    {"mean_average_precision", "mean average precision", field<&Evaluation::mean_average_precision>},
    {"loss", "loss", field<&Evaluation::loss>, /*is_loss=*/true},
};

}  // namespace

std::string Criterion::describe(double score) const {
  return is_loss ? fmt::format("{} {:.4g}", label, score) : fmt::format("{} {:.2f}%", label, 100 * score);
}

const Criterion& criterion_named(std::string_view name) {
  for (const Criterion& criterion : kCriteria) {
    if (criterion.name == name) return criterion;
  }
  fail_usage("there is no metric '{}'; see --help", name);
}

std::vector<std::string> criterion_names() {
  std::vector<std::string> names;
  for (const Criterion& criterion : kCriteria) names.emplace_back(criterion.name);
  return names;
}

}  // namespace resnet
