#pragma once

#include <string>
#include <vector>

#include "report/report.h"

namespace resnet {

struct Series {
  const char* name;  ///< "training" or "validation": the legend's word and the style's class
  const std::vector<CurvePoint>& points;
};

/// An HTML figure of values against steps, or nothing if no series has a finite point.
std::string curve_figure(const char* caption, const std::vector<Series>& series, bool as_percent);

/// HTML figures with a curve for each of `classes`, which must have one. Colours repeat after
/// `kMostClassCurves`.
inline constexpr size_t kMostClassCurves = 8;
std::string roc_figure(const std::vector<const ClassScore*>& classes);
std::string precision_recall_figure(const std::vector<const ClassScore*>& classes);

/// An HTML figure with a dot for each image, or for an even sample of many.
std::string answers_figure(const std::string& column, const NumberPairs& pairs);

/// An HTML figure of how often answers are right, against their confidence.
std::string reliability_figure(const Metrics& metrics, const char* caption, const char* hint);

}  // namespace resnet
