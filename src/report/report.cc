#include "report/report.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/error.h"
#include "report/chart.h"
#include "report/confusion.h"
#include "report/summary.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr size_t kClassesShownOpen = 20;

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

const char* caveat_of(const Metrics& metrics) {
  if (metrics.cross_validated && metrics.optimistic)
    return "The calibration was fitted to these answers, so its scores on them are a little high.";
  if (metrics.cross_validated)
    return "Each was answered by a model that was fitted without it, so expect about this score on new "
           "images from the same source.";
  if (metrics.split == Split::Train) return "The model was trained on them, so new images will score lower.";
  if (metrics.optimistic) return "They helped to choose the model, so its scores on them are a little high.";
  if (metrics.split == Split::Validation)
    return "They are kept out of training, but any choice that you make by their score flatters it a little.";
  return "Training did not use them, so expect about this score on new images from the same source.";
}

std::string meaning_of_score(const Report& report, const ScoreSheet& sheet) {
  const Metrics& metrics = report.metrics;
  const std::string images = metrics.cross_validated ? describe_examples(metrics)
                                                     : fmt::format("{} images of the {} split",
                                                                   metrics.examples, name_of(metrics.split));
  return fmt::format(R"(<p class="meaning">These scores are on the {}. {} {}</p>)", images,
                     caveat_of(metrics), escape_html(sheet.meaning));
}

std::string scores(const Report& report, const ScoreSheet& sheet) {
  std::string cards;
  for (const auto& [title, value, note] : sheet.cards) {
    cards += fmt::format(R"(<div class="card">{}<b>{}</b><small>{}</small></div>)", escape_html(title),
                         escape_html(value), escape_html(note));
  }
  return fmt::format(R"({}<div class="scores">{}</div>)", meaning_of_score(report, sheet), cards);
}

std::string training_curves(const Report& report, const Criterion& headline) {
  const Curves& curves = report.curves;
  const std::string figures =
      curve_figure("Loss", {{"training", curves.train_loss}, {"validation", curves.validation_loss}}, false) +
      curve_figure(headline.caption.c_str(),
                   {{"training", curves.train_headline}, {"validation", curves.validation_headline}},
                   headline.is_share) +
      curve_figure("Learning rate", {{"training", curves.learning_rate}}, false);
  return figures.empty() ? "" : fmt::format(R"(<h2>Training</h2><div class="charts">{}</div>)", figures);
}

/// As HTML.
std::string answer_line(const Report& report, const Mistake& mistake) {
  if (!mistake.answer.empty()) return caption_line("answer", mistake.answer);
  const bool missed = mistake.predicted == Mistake::kNone;
  return fmt::format("<div><b>{}</b>{}{}</div>", percent(mistake.confidence), missed ? "not" : "",
                     report.name_of_class(missed ? mistake.label : mistake.predicted));
}

/// `heat` is what a heat map shows.
std::string mistakes_section(const Report& report, const char* heading, const char* heat) {
  if (report.metrics.mistakes.empty()) return {};
  std::string figures;
  bool has_heat_maps = false;
  for (const Mistake& mistake : report.metrics.mistakes) {
    const ExamplePicture picture = report.picture(mistake.example);
    has_heat_maps |= !picture.heat_map.empty();
    figures += picture_figure(picture, caption_line("label", picture.labels) + answer_line(report, mistake));
  }
  std::string guide = "Wrong labels and odd photos tend to gather here. Click a picture to enlarge it.";
  if (report.metrics.cross_validated)
    guide +=
        " These answers are from cross-validation; the final model has since been fitted to these images.";
  if (has_heat_maps) guide += fmt::format(" A heat map shows {}; red is the most.", heat);
  if (!report.heat_map_command.empty())
    guide +=
        fmt::format(" <code>{}</code> draws a heat map of any image.", escape_html(report.heat_map_command));
  return fmt::format(R"(<h2>{}</h2><p>{}</p><div class="mistakes">{}</div>)", heading, guide, figures);
}

std::string answers_section(const Report& report) {
  constexpr size_t kMostCharts = 24;
  std::string figures;
  for (size_t column = 0; column < std::min(report.metrics.pairs.size(), kMostCharts); ++column)
    figures += answers_figure(report.class_names.at(column), report.metrics.pairs[column]);
  return fmt::format(
      R"(<h2>Answer against truth</h2><p>A dot is an image. On the line, it is right.</p><div class="charts">{}</div>)",
      figures);
}

/// Users' text is escaped, so no name can pass for these tags.
constexpr std::string_view kTrainingImagesStart = R"(<section id="training-images">)",
                           kSectionEnd = "</section>";

std::string training_images_of(std::string_view page) {
  const size_t start = page.find(kTrainingImagesStart);
  const size_t end = page.find(kSectionEnd, start);
  return end == std::string_view::npos ? ""
                                       : std::string(page.substr(start, end + kSectionEnd.size() - start));
}

std::string training_images_section(const Report& report) {
  if (report.training_images.empty()) return training_images_of(report.earlier_page);
  std::string figures;
  for (const ExamplePicture& picture : report.training_images)
    figures += picture_figure(picture, caption_line("label", picture.labels));
  return fmt::format(
      "{}<h2>Training images</h2><p>As the model saw them. If one no longer shows its class, crop or augment "
      "less.</p>"
      R"(<div class="gallery">{}</div>{})",
      kTrainingImagesStart, figures, kSectionEnd);
}

std::string next_steps_section(const Report& report) {
  if (report.next_steps.empty()) return {};
  std::string items;
  for (const auto& [advice, command] : report.next_steps)
    items += fmt::format("<li>{}<pre>{}</pre></li>", escape_html(advice), escape_html(command));
  return fmt::format(R"(<h2>What to try next</h2><ol class="card next">{}</ol>)", items);
}

std::string curves_section(const Report& report) {
  const Metrics& metrics = report.metrics;
  std::vector<const ClassScore*> shown;
  for (const ClassScore& score : metrics.classes) {
    if (score.roc_auc) shown.push_back(&score);
  }
  if (shown.empty()) return {};
  std::string extent;
  if (shown.size() > kMostClassCurves) {
    std::ranges::stable_sort(shown, {}, &ClassScore::average_precision);
    shown.resize(kMostClassCurves);
    extent = fmt::format(" These {} have the lowest average precision.", kMostClassCurves);
  }
  return fmt::format(
      "<h2>ROC and precision-recall curves</h2><p>Each class against all others, at every threshold. Over "
      "the classes, ROC AUC is {} and average precision {}.{} <code>resnet calibrate</code> chooses a "
      R"(threshold.</p><div class="charts">{}{}</div>)",
      percent(metrics.roc_auc), percent(metrics.mean_average_precision), extent, roc_figure(shown),
      precision_recall_figure(shown));
}

std::string class_table(const Report& report, std::span<const int> classes) {
  std::string html =
      R"(<table class="list"><thead><tr><th>Class</th><th class="number">Images</th>)"
      R"(<th class="number">Precision</th><th class="number">Recall</th>)"
      R"(<th class="number wide">ROC AUC</th><th class="number wide">Average precision</th><th class="wide"></th>)"
      "</tr></thead><tbody>";
  for (int index : classes) {
    const ClassScore& score = report.metrics.classes[index];
    html += fmt::format(
        R"(<tr><td>{}</td><td class="number">{}</td><td class="number">{}</td>)"
        R"(<td class="number">{}</td><td class="number wide">{}</td><td class="number wide">{}</td>)"
        R"(<td class="wide"><div class="bar" style="--share:{}"></div></td></tr>)",
        report.name_of_class(index), score.examples, percent(score.precision()), percent(score.recall()),
        percent(score.roc_auc), percent(score.average_precision), percent(score.recall().value_or(0)));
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

std::string calibration_section(const Report& report, const char* caption, const char* hint) {
  return fmt::format(R"(<h2>Calibration</h2><div class="charts">{}</div>)",
                     reliability_figure(report.metrics, caption, hint));
}

std::string section(const Report& report, ReportSection which) {
  switch (which) {
    case ReportSection::Confusion: return confusion_section(report);
    case ReportSection::Mistakes:
      return mistakes_section(report, "Most confident mistakes",
                              "where the model found the class that it names");
    case ReportSection::WorstMisses:
      return mistakes_section(report, "Worst misses", "what raised the answer");
    case ReportSection::AnswersByTruth: return answers_section(report);
    case ReportSection::Classes: return classes_section(report);
    case ReportSection::ClassCurves: return curves_section(report);
    case ReportSection::AccuracyByConfidence:
      return calibration_section(report, "Accuracy by confidence", "below the line is overconfident");
    case ReportSection::ShareByProbability:
      return calibration_section(report, "Share with the label, by probability", "on the line is right");
  }
  return {};
}

}  // namespace

std::string render_report(const Report& report) {
  const Metrics& metrics = report.metrics;
  if (!metrics.classes.empty() && report.class_names.size() != metrics.classes.size())
    fail("a report got {} class names for {} classes", report.class_names.size(), metrics.classes.size());
  const Task& task = task_named(metrics.task);
  const bool evaluated = metrics.examples > 0;
  const ScoreSheet sheet = evaluated ? task.score_sheet(metrics) : ScoreSheet();
  std::string body = heading(report);
  if (evaluated) body += scores(report, sheet);
  body += training_curves(report, task.headline());
  for (const ReportSection which : sheet.sections) body += section(report, which);
  return html_page(report.title, body + training_images_section(report) + next_steps_section(report));
}

}  // namespace resnet
