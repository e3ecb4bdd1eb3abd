#include "report/confusion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace resnet {
namespace {

constexpr size_t kMatrixClasses = 20;
constexpr size_t kRoomyMatrixClasses = 10;
constexpr size_t kConfusionsListed = 20;

struct Confusion {
  int label;
  int predicted;
  int64_t count;
};

/// The cells off the diagonal, largest first.
std::vector<Confusion> confusions_by_count(const Metrics& metrics) {
  std::vector<Confusion> confusions;
  for (const auto& [cell, count] : metrics.confusion) {
    if (cell.first != cell.second) confusions.push_back({cell.first, cell.second, count});
  }
  std::ranges::stable_sort(confusions, std::greater(), &Confusion::count);
  return confusions;
}

/// Every class if they fit, else those of the largest confusions, with each pair side by side.
std::vector<int> matrix_classes(size_t classes, const std::vector<Confusion>& confusions) {
  std::vector<int> shown;
  if (classes <= kMatrixClasses) {
    shown.resize(classes);
    std::iota(shown.begin(), shown.end(), 0);
    return shown;
  }
  for (const Confusion& confusion : confusions) {
    if (shown.size() + 2 > kMatrixClasses) break;
    for (int index : {confusion.label, confusion.predicted}) {
      if (std::ranges::find(shown, index) == shown.end()) shown.push_back(index);
    }
  }
  return shown;
}

std::string matrix_row(const Report& report, int label, const std::vector<int>& shown) {
  const Metrics& metrics = report.metrics;
  const auto cell = [&](int64_t count, bool hit) {
    if (count == 0) return std::string("<td></td>");
    // The root keeps small shares visible, and the cap keeps the number readable.
    const double share = static_cast<double>(count) / static_cast<double>(metrics.classes[label].examples);
    return fmt::format(R"(<td{} style="--share:{:.2f}">{}</td>)", hit ? R"( class="hit")" : "",
                       0.6 * std::sqrt(share), count);
  };
  std::string html = fmt::format(R"(<tr><th scope="row">{}</th>)", report.name_of_class(label));
  int64_t elsewhere = metrics.classes[label].examples;
  for (int predicted : shown) {
    const auto found = metrics.confusion.find({label, predicted});
    const int64_t count = found == metrics.confusion.end() ? 0 : found->second;
    elsewhere -= count;
    html += cell(count, predicted == label);
  }
  if (shown.size() < metrics.classes.size()) html += cell(elsewhere, false);
  return html + "</tr>";
}

std::string matrix(const Report& report, const std::vector<int>& shown) {
  std::string html = fmt::format(R"(<div class="card"><table class="matrix{}"><thead><tr><th></th>)",
                                 shown.size() > kRoomyMatrixClasses ? " dense" : "");
  for (int index : shown) html += fmt::format(R"(<th scope="col">{}</th>)", report.name_of_class(index));
  if (shown.size() < report.class_names.size())
    html += R"(<th scope="col"><i class="name">any other</i></th>)";
  html += "</tr></thead><tbody>";
  for (int label : shown) html += matrix_row(report, label, shown);
  return html + "</tbody></table></div>";
}

std::string confusion_list(const Report& report, std::span<const Confusion> confusions) {
  if (confusions.empty()) return {};
  std::string html = R"(<div class="card"><table class="list"><thead><tr><th>Label</th><th>Taken for</th>)"
                     R"(<th class="number">Images</th></tr></thead><tbody>)";
  for (const Confusion& confusion : confusions) {
    html += fmt::format(R"(<tr><td>{}</td><td>{}</td><td class="number">{}</td></tr>)",
                        report.name_of_class(confusion.label), report.name_of_class(confusion.predicted),
                        confusion.count);
  }
  return html + "</tbody></table></div>";
}

}  // namespace

std::string confusion_section(const Report& report) {
  const std::vector<Confusion> confusions = confusions_by_count(report.metrics);
  const std::vector<int> shown = matrix_classes(report.class_names.size(), confusions);
  if (shown.empty()) return {};
  const std::string extent = shown.size() == report.class_names.size()
                                 ? ""
                                 : fmt::format(" Of {} classes, these {} are confused most.",
                                               report.class_names.size(), shown.size());
  const size_t listed = std::min({confusions.size(), kConfusionsListed, 2 * shown.size()});
  return fmt::format(
      R"(<h2>Confusion matrix</h2><p>A row is a label and a column the model's answer.{}</p><div class="pair">{}{}</div>)",
      extent, matrix(report, shown), confusion_list(report, std::span(confusions).first(listed)));
}

}  // namespace resnet
