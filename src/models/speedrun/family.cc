#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/common/classifier.h"
#include "models/common/shape_json.h"
#include "models/speedrun/network.h"
#include "resnet/config.h"

namespace resnet {
namespace {

constexpr const char* kName = "speedrun";
constexpr int kWidest = 1 << 14, kMostStages = 16;

std::vector<int> widths_times(double multiplier) {
  std::vector<int> widths = {64, 256, 256};
  if (widths.back() * multiplier > kWidest) fail_usage("--width must be at most {}", kWidest / widths.back());
  for (int& width : widths) width = std::max(1, static_cast<int>(std::lround(width * multiplier)));
  return widths;
}

constexpr auto kFields = [](SpeedrunShape& shape, auto& field) {
  field("widths", shape.widths);
  field("classes", shape.classes);
};

class Speedrun : public Architecture {
 public:
  explicit Speedrun(SpeedrunShape shape) : shape_(std::move(shape)) {}

  std::string_view family() const override { return kName; }
  std::string describe() const override { return fmt::format("Speedrun {}", fmt::join(shape_.widths, "-")); }
  bool is_for_small_images() const override { return true; }

  std::string to_json() const override { return write_shape(kName, shape_, kFields); }

  ModelFunction function(const TrainConfig& /*settings*/) const override {
    return [shape = shape_](const Scope& root, Value images, const ModelContext& context) {
      return build_speedrun(root, images, shape, context.batch_norm_decay);
    };
  }

  std::map<std::string, Tensor> starting_values(const StartingData& data) const override {
    return speedrun_starting_values(shape_, data);
  }

  ArchitecturePtr with_new_classifier(int classes, ClassifierInit /*init*/) const override {
    return std::make_shared<Speedrun>(SpeedrunShape{shape_.widths, classes});
  }

  std::optional<std::string> contradicting_setting(const TrainConfig& s) const override {
    if (s.width && widths_times(*s.width) != shape_.widths) return "width";
    return std::nullopt;
  }

  void record(TrainConfig& s) const override {
    if (s.stochastic_depth > 0)
      fail_usage("--stochastic_depth needs residual blocks, which {} lacks", describe());
  }

 private:
  SpeedrunShape shape_;
};

class SpeedrunFamily : public Family {
 public:
  std::string_view name() const override { return kName; }
  std::vector<std::string> settings() const override { return {"width"}; }

  ArchitecturePtr create(const NetworkRequest& request) const override {
    if (request.settings.model != kName) return nullptr;
    return std::make_shared<Speedrun>(
        SpeedrunShape{widths_times(request.settings.width.value_or(1)), request.classes});
  }

  ArchitecturePtr parse(const Json& fields) const override {
    auto shape = read_shape<SpeedrunShape>(fields, kFields);
    require_within("stages", static_cast<double>(shape.widths.size()), 1, kMostStages);
    for (const int width : shape.widths) require_within("widths", width, 1, kWidest);
    require_within("classes", shape.classes, 1, kMostClasses);
    return std::make_shared<Speedrun>(std::move(shape));
  }
};

}  // namespace

const Family& speedrun_family() {
  static const SpeedrunFamily family;
  return family;
}

}  // namespace resnet
