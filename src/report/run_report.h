#pragma once

#include "checkpoint/checkpoint.h"
#include "report/report.h"

namespace resnet {

/// What a report is about, beside the scores.
struct ReportSubject {
  std::string title;
  const Checkpoint& model;
  const DataSplit& examples;
  Curves curves;
  Facts facts;  ///< they follow those that the model tells
  std::vector<ExamplePicture> training_images;
  DataSplit training;             ///< tells which classes have few images; may be empty
  std::string_view earlier_page;  ///< see `Report`
};

/// The HTML page. A picture that cannot be made is left out.
std::string evaluation_report(const ReportSubject& subject, const Metrics& metrics);

}  // namespace resnet
