#pragma once

#include <string>
#include <vector>

#include "train/report/report.h"

namespace resnet {

struct Series {
  const char* name;  ///< "training" or "validation": the legend's word and the style's class
  const std::vector<CurvePoint>& points;
};

/// An HTML figure of values against steps, or nothing if no series has a finite point.
std::string curve_figure(const char* caption, const std::vector<Series>& series, bool as_percent);

/// An HTML figure of accuracy against confidence.
std::string reliability_figure(const Metrics& metrics);

}  // namespace resnet
