#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "report/html.h"
#include "report/pictures.h"
#include "tasks/metrics.h"

namespace resnet {

struct CurvePoint {
  int64_t step = 0;
  double value = 0;
};

/// A run's history, each curve in order of step. Any may be empty, and long ones are thinned.
struct Curves {
  std::vector<CurvePoint> train_loss, validation_loss;
  std::vector<CurvePoint> train_headline, validation_headline;  ///< see `Task::headline`
  std::vector<CurvePoint> learning_rate;
};

/// Labels and their texts, such as {"Model", "ResNet-18 v1.5"} and {"Step", "300"}.
using Facts = std::vector<std::pair<std::string, std::string>>;

/// Something to try. Both are plain text.
struct NextStep {
  std::string advice, command;
};

struct Report {
  std::string title;  ///< such as the model_dir
  Facts facts;        ///< shown under the title as they are
  std::vector<std::string> class_names;
  Metrics metrics;
  Curves curves;
  /// Called with the `example` of each of `metrics.mistakes`.
  std::function<ExamplePicture(int64_t example)> picture;
  std::vector<ExamplePicture> training_images;
  /// The page that this one replaces, if any. Only a trainer can make training images, so its own are kept.
  std::string_view earlier_page;
  std::vector<NextStep> next_steps;
  std::string heat_map_command;  ///< that draws the heat maps which the page lacks; may be empty

  /// As HTML.
  std::string name_of_class(int index) const { return clipped_name(class_names[index]); }
};

/// One HTML page that needs no network and runs no script. Names may hold any bytes, and stay text.
std::string render_report(const Report& report);

}  // namespace resnet
