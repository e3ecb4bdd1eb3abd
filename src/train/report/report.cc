#include "train/report/report.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/error.h"
#include "data/split.h"
#include "train/report/chart.h"
#include "train/report/html.h"
#include "train/report/style.h"

namespace resnet {
namespace {

constexpr int kThumbnailSide = 192;
constexpr size_t kMatrixClasses = 20;
constexpr size_t kRoomyMatrixClasses = 10;
constexpr size_t kConfusionsListed = 20;
constexpr size_t kClassesShownOpen = 20;

struct Confusion {
  int label;
  int predicted;
  int64_t count;
};

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "&ndash;";
}

/// Cut to the room that it has, with the whole name as a tooltip.
std::string class_name(const Report& report, int index) {
  return fmt::format(R"(<bdi class="name" title="{0}">{0}</bdi>)", escape_html(report.class_names[index]));
}

std::string heading(const Report& report) {
  std::string html = fmt::format("<h1>{}</h1><dl>", escape_html(report.title));
  for (const auto& [name, value] : report.facts) {
    html +=
        fmt::format("<div><dt>{}</dt><dd><bdi>{}</bdi></dd></div>", escape_html(name), escape_html(value));
  }
  html += "</dl>";
  if (report.metrics.non_finite > 0) {
    html += fmt::format(R"(<p class="warning">The model's output was NaN or infinite for {} of {} images. )"
                        "They count as wrong, and are left out of the confusion matrix.</p>",
                        report.metrics.non_finite, report.metrics.examples);
  }
  return html;
}

std::string scores(const Metrics& metrics) {
  const auto card = [](const char* name, const std::string& value, const std::string& note) {
    return fmt::format(R"(<div class="card">{}<b>{}</b><small>{}</small></div>)", name, value, note);
  };
  std::string html = card("Accuracy", percent(metrics.top1),
                          fmt::format("95% interval {} to {}, on {} images", percent(metrics.top1_low),
                                      percent(metrics.top1_high), metrics.examples));
  html += card("Balanced accuracy", percent(metrics.balanced_accuracy),
               fmt::format("the commonest class is {} of the images", percent(metrics.majority_share)));
  if (metrics.classes.size() > 5) {
    html += card("Top-5 accuracy", percent(metrics.top5), "the label is among the five likeliest");
  }
  html += card("Loss", fmt::format("{:.3f}", metrics.loss), "mean cross-entropy");
  html += card("Calibration error", percent(metrics.calibration_error),
               "mean gap between confidence and accuracy");
  return fmt::format(R"(<div class="scores">{}</div>)", html);
}

std::string training_curves(const Curves& curves) {
  const std::string figures =
      curve_figure("Loss", {{"training", curves.train_loss}, {"validation", curves.validation_loss}}, false) +
      curve_figure("Accuracy", {{"training", curves.train_top1}, {"validation", curves.validation_top1}},
                   true) +
      curve_figure("Learning rate", {{"training", curves.learning_rate}}, false);
  return figures.empty() ? "" : fmt::format(R"(<h2>Training</h2><div class="charts">{}</div>)", figures);
}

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
  std::string html = fmt::format(R"(<tr><th scope="row">{}</th>)", class_name(report, label));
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
  for (int index : shown) html += fmt::format(R"(<th scope="col">{}</th>)", class_name(report, index));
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
                        class_name(report, confusion.label), class_name(report, confusion.predicted),
                        confusion.count);
  }
  return html + "</tbody></table></div>";
}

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

std::string mistakes_section(const Report& report) {
  if (report.metrics.mistakes.empty()) return {};
  std::string html =
      "<h2>Most confident mistakes</h2><p>Wrong labels and odd photos tend to gather here.</p>"
      R"(<div class="mistakes">)";
  for (const Mistake& mistake : report.metrics.mistakes) {
    const ExamplePicture picture = report.picture(mistake.example);
    html += "<figure>";
    if (!picture.jpeg.empty()) html += fmt::format(R"(<img alt="" src="{}">)", jpeg_data_url(picture.jpeg));
    html += fmt::format(
        "<figcaption><div><i>label</i>{}</div><div><b>{}</b>{}</div><small><bdi>{}</bdi></small>"
        "</figcaption></figure>",
        class_name(report, mistake.label), percent(mistake.confidence), class_name(report, mistake.predicted),
        escape_html(picture.name));
  }
  return html + "</div>";
}

std::string class_table(const Report& report, std::span<const int> classes) {
  std::string html =
      R"(<table class="list"><thead><tr><th>Class</th><th class="number">Images</th>)"
      R"(<th class="number">Precision</th><th class="number">Recall</th><th class="wide"></th>)"
      "</tr></thead><tbody>";
  for (int index : classes) {
    const ClassScore& score = report.metrics.classes[index];
    html += fmt::format(
        R"(<tr><td>{}</td><td class="number">{}</td><td class="number">{}</td>)"
        R"(<td class="number">{}</td><td class="wide"><div class="bar" style="--share:{}"></div></td></tr>)",
        class_name(report, index), score.examples, percent(score.precision()), percent(score.recall()),
        percent(score.recall().value_or(0)));
  }
  return html + "</tbody></table>";
}

std::string classes_section(const Report& report) {
  const std::vector<ClassScore>& scores = report.metrics.classes;
  std::vector<int> order;
  for (int index = 0; index < std::ssize(scores); ++index) {
    if (scores[index].examples > 0 || scores[index].predicted > 0) order.push_back(index);
  }
  // Classes without an image have no recall, and come last.
  std::ranges::stable_sort(
      order, {}, [&](int index) { return std::pair(scores[index].examples == 0, scores[index].recall()); });
  const size_t open = std::min(order.size(), kClassesShownOpen);
  std::string tables = class_table(report, std::span(order).first(open));
  if (open < order.size()) {
    tables += fmt::format("<details><summary>{} more</summary>{}</details>", order.size() - open,
                          class_table(report, std::span(order).subspan(open)));
  }
  const size_t absent = scores.size() - order.size();
  return fmt::format(R"(<h2>Classes</h2><p>Lowest recall first.{}</p><div class="card">{}</div>)",
                     absent == 0 ? "" : fmt::format(" Left out: {} with no image and no answer.", absent),
                     tables);
}

std::string evaluation_sections(const Report& report) {
  return confusion_section(report) + mistakes_section(report) + classes_section(report) +
         fmt::format(R"(<h2>Calibration</h2><div class="charts">{}</div>)",
                     reliability_figure(report.metrics));
}

}  // namespace

ExamplePicture example_picture(const DataSplit& split, int64_t index, const PixelRules& rules) {
  try {
    return {split.name(index), thumbnail(split, index, kThumbnailSide, rules)};
  } catch (const Error&) {
    return {split.name(index), {}};
  }
}

std::string render_report(const Report& report) {
  const bool evaluated = report.metrics.examples > 0;
  if (evaluated && report.class_names.size() != report.metrics.classes.size()) {
    fail("a report got {} class names for {} classes", report.class_names.size(),
         report.metrics.classes.size());
  }
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="generator" content="resnet">
<title>{}</title><style>{}</style></head>
<body>{}{}{}{}</body></html>
)",
                     escape_html(report.title), kReportStyle, heading(report),
                     evaluated ? scores(report.metrics) : "", training_curves(report.curves),
                     evaluated ? evaluation_sections(report) : "");
}

}  // namespace resnet
