#include "report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/shape.h"

namespace resnet {
namespace {

constexpr double kLeft = 52, kRight = 400, kTop = 10, kBottom = 220;
constexpr int64_t kMostPoints = 400;
constexpr size_t kMostMarkers = 40;

/// A range with round ticks, laid along the picture from `from` to `to`.
struct Axis {
  double low, high, tick;
  double from, to;
  bool as_percent;

  double place(double value) const { return from + (to - from) * (value - low) / (high - low); }

  std::string label(double value) const {
    if (as_percent) return fmt::format("{:g}%", value * 100);
    if (tick >= 1e6) return fmt::format("{:g}M", value / 1e6);
    return tick >= 1e3 && value != 0 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int64_t i = std::llround(low / tick); static_cast<double>(i) <= high / tick + 1e-6; ++i) {
      values.push_back(static_cast<double>(i) * tick);
    }
    return values;
  }
};

/// 1, 2 or 5 times a power of ten, such that at most six cover `span`.
double round_tick(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 6)));
  for (double factor : {1.0, 2.0, 5.0}) {
    if (span / (factor * power) <= 6) return factor * power;
  }
  return 10 * power;
}

Axis step_axis(const std::vector<std::vector<CurvePoint>>& curves) {
  double last = 1;
  for (const auto& curve : curves) {
    for (const CurvePoint& point : curve) last = std::max(last, static_cast<double>(point.step));
  }
  return {0, last, std::max(1.0, round_tick(last)), kLeft, kRight, false};
}

/// Losses start from zero. Accuracies do not, since all that happens is often in their last few points.
Axis value_axis(const std::vector<std::vector<CurvePoint>>& curves, bool as_percent) {
  double low = as_percent ? 0.95 : 0;
  double high = 0;
  for (const auto& curve : curves) {
    for (const CurvePoint& point : curve) {
      low = std::min(low, as_percent ? std::max(0.0, point.value - 0.02) : point.value);
      high = std::max(high, point.value);
    }
  }
  if (high - low < 1e-30) high = low + 1;
  const double tick = round_tick(high - low);
  return {
      std::floor(low / tick) * tick, std::ceil(high / tick - 1e-9) * tick, tick, kBottom, kTop, as_percent};
}

/// The drawable points, with neighbours averaged until few enough are left.
std::vector<CurvePoint> thinned(std::vector<CurvePoint> points) {
  std::erase_if(
      points, [](const CurvePoint& p) { return !(std::abs(p.value) <= std::numeric_limits<float>::max()); });
  const int64_t count = std::ssize(points);
  const int64_t group = ceil_div(count, kMostPoints);
  std::vector<CurvePoint> means;
  for (int64_t begin = 0; begin < count; begin += group) {
    const int64_t end = std::min(begin + group, count);
    double sum = 0;
    for (int64_t i = begin; i < end; ++i) sum += points[i].value;
    means.push_back({points[end - 1].step, sum / static_cast<double>(end - begin)});
  }
  return means;
}

std::string grid(const Axis& x, const Axis& y, const char* x_name) {
  std::string svg;
  for (double value : y.ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {2:.1f}H{1}"/><text x="{3}" y="{4:.1f}" text-anchor="end">{5}</text>)",
        kLeft, kRight, y.place(value), kLeft - 8, y.place(value) + 4, y.label(value));
  }
  constexpr const char* kCentred = R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)";
  for (double value : x.ticks()) svg += fmt::format(kCentred, x.place(value), kBottom + 18, x.label(value));
  return svg + fmt::format(kCentred, (kLeft + kRight) / 2, kBottom + 36, x_name);
}

std::string line(const char* name, const std::vector<CurvePoint>& points, const Axis& x, const Axis& y) {
  std::string corners;
  std::string markers;
  for (const CurvePoint& point : points) {
    const double left = x.place(static_cast<double>(point.step));
    corners += fmt::format("{:.1f},{:.1f} ", left, y.place(point.value));
    if (points.size() > kMostMarkers) continue;
    markers += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>step {}: {}</title></circle>)",
                           left, y.place(point.value), point.step, y.label(point.value));
  }
  return fmt::format(R"(<g class="{}"><polyline points="{}"/>{}</g>)", name, corners, markers);
}

std::string figure(const char* caption, const std::string& legend, const std::string& svg) {
  return fmt::format(R"(<figure class="chart"><figcaption><b>{0}</b>{1}</figcaption>)"
                     R"(<svg viewBox="0 0 420 262" role="img" aria-label="{0}">{2}</svg></figure>)",
                     caption, legend, svg);
}

std::string diagonal() {
  return fmt::format(R"(<path class="ideal" d="M{} {}L{} {}"/>)", kLeft, kBottom, kRight, kTop);
}

using Corners = std::vector<std::pair<double, double>>;

/// Both axes run from 0 to 1.
std::string class_figure(const char* caption, const char* x_name,
                         const std::vector<const ClassScore*>& classes,
                         Corners (*corners_of)(const ClassScore& score)) {
  const Axis x{0, 1, 0.2, kLeft, kRight, true};
  const Axis y{0, 1, 0.2, kBottom, kTop, true};
  std::string svg = grid(x, y, x_name);
  std::string legend;
  for (size_t i = 0; i < classes.size(); ++i) {
    // Whole units of the picture bound its size, however many examples there are.
    std::string points, last;
    for (const auto& [across, up] : corners_of(*classes[i])) {
      std::string point = fmt::format("{:.0f},{:.0f} ", x.place(across), y.place(up));
      if (point != last) points += point;
      last = std::move(point);
    }
    svg += fmt::format(R"(<polyline class="class{}" points="{}"/>)", i % kMostClassCurves, points);
    legend += fmt::format(R"(<span class="class{}">{}</span>)", i % kMostClassCurves,
                          clipped_name(classes[i]->name));
  }
  return figure(caption, legend, svg);
}

}  // namespace

std::string roc_figure(const std::vector<const ClassScore*>& classes) {
  return class_figure("Recall by false alarms", "false positive rate", classes, [](const ClassScore& score) {
    Corners corners = {{0, 0}};
    for (const OperatingPoint& point : score.curve)
      corners.emplace_back(point.false_positive_rate, point.recall);
    return corners;
  });
}

// In steps, whose area is the average precision.
std::string precision_recall_figure(const std::vector<const ClassScore*>& classes) {
  return class_figure("Precision by recall", "recall", classes, [](const ClassScore& score) {
    Corners corners;
    double recall = 0;
    for (const OperatingPoint& point : score.curve) {
      if (point.recall == recall) continue;
      corners.insert(corners.end(), {{recall, point.precision}, {point.recall, point.precision}});
      recall = point.recall;
    }
    return corners;
  });
}

std::string curve_figure(const char* caption, const std::vector<Series>& series, bool as_percent) {
  std::vector<std::vector<CurvePoint>> curves;
  curves.reserve(series.size());
  for (const Series& one : series) curves.push_back(thinned(one.points));
  if (std::ranges::all_of(curves, [](const auto& curve) { return curve.empty(); })) return {};

  const Axis x = step_axis(curves);
  const Axis y = value_axis(curves, as_percent);
  std::string svg = grid(x, y, "step");
  std::string legend;
  for (size_t i = 0; i < series.size(); ++i) {
    if (curves[i].empty()) continue;
    svg += line(series[i].name, curves[i], x, y);
    if (series.size() > 1) legend += fmt::format(R"(<span class="{0}">{0}</span>)", series[i].name);
  }
  return figure(caption, legend, svg);
}

std::string answers_figure(const std::string& column, const NumberPairs& pairs) {
  constexpr int64_t kMostDots = 2000;
  const auto& [truths, answers] = pairs;
  if (truths.empty()) return {};
  const double least = std::min(std::ranges::min(truths), std::ranges::min(answers));
  const double most = std::max(std::ranges::max(truths), std::ranges::max(answers));
  const double tick = round_tick(most > least ? most - least : 1);
  const double low = std::floor(least / tick) * tick,
               high = std::max(std::ceil(most / tick) * tick, low + tick);
  const Axis x{low, high, tick, kLeft, kRight, false};
  const Axis y{low, high, tick, kBottom, kTop, false};
  std::string svg = grid(x, y, "truth") + diagonal();
  for (int64_t i = 0; i < std::ssize(truths); i += ceil_div(std::ssize(truths), kMostDots))
    svg += fmt::format(R"(<circle class="dot" cx="{:.1f}" cy="{:.1f}" r="2.5"/>)", x.place(truths[i]),
                       y.place(answers[i]));
  return figure("Answer", fmt::format("<i>{}</i>", clipped_name(column)), svg);
}

std::string reliability_figure(const Metrics& metrics, const char* caption, const char* hint) {
  const Axis x{0, 1, 0.2, kLeft, kRight, true};
  const Axis y{0, 1, 0.2, kBottom, kTop, true};
  std::string svg = grid(x, y, "confidence") + diagonal();
  int64_t answers = 0;
  for (const ConfidenceBin& bin : metrics.confidence_bins) answers += bin.examples;
  for (const ConfidenceBin& bin : metrics.confidence_bins) {
    if (bin.examples == 0) continue;
    const auto examples = static_cast<double>(bin.examples);
    const double confidence = bin.confidence_sum / examples;
    const double accuracy = static_cast<double>(bin.correct) / examples;
    svg += fmt::format(R"(<circle class="bin" cx="{:.1f}" cy="{:.1f}" r="{:.1f}">)"
                       "<title>{} answers: {:.1f}% sure, {:.1f}% right</title></circle>",
                       x.place(confidence), y.place(accuracy),
                       2 + 8 * std::sqrt(fraction(bin.examples, answers)), bin.examples, 100 * confidence,
                       100 * accuracy);
  }
  return figure(caption, fmt::format("<i>{}</i>", hint), svg);
}

}  // namespace resnet
