#include "checkpoint/calibration.h"

#include <nlohmann/json.hpp>

#include "core/dtype.h"
#include "core/error.h"
#include "core/json.h"

namespace resnet {

std::string describe(const Calibration& calibration) {
  std::string text = fmt::format("temperature {:.3g}", calibration.temperature);
  if (const size_t count = calibration.thresholds.size(); count > 0)
    text += fmt::format(", {} threshold{}", count, count > 1 ? "s" : "");
  return calibration.unknown ? text + ", a rule for unknown images" : text;
}

std::string serialize_calibration(const Calibration& calibration) {
  Json json = {{"temperature", calibration.temperature}, {"thresholds", Json::array()}};
  for (const auto& [index, probability] : calibration.thresholds)
    json["thresholds"].push_back({{"class", index}, {"probability", probability}});
  if (const std::optional<UnknownRule>& rule = calibration.unknown)
    json["unknown"] = {{"neighbours", rule->neighbours}, {"least_familiarity", rule->least_familiarity}};
  if (calibration.dtype != DType::F32) json["dtype"] = name_of(calibration.dtype);
  return json.dump();
}

Calibration parse_calibration(const std::string& json) {
  const Json fields = Json::parse(json);
  Calibration calibration = {.temperature = fields.at("temperature").get<double>()};
  for (const Json& threshold : fields.at("thresholds"))
    calibration.thresholds.push_back(
        {threshold.at("class").get<int>(), threshold.at("probability").get<float>()});
  if (fields.contains("unknown")) {
    const Json& rule = fields.at("unknown");
    calibration.unknown = {.neighbours = rule.at("neighbours").get<int>(),
                           .least_familiarity = rule.at("least_familiarity").get<float>()};
  }
  if (fields.contains("dtype")) calibration.dtype = dtype_named(fields.at("dtype").get<std::string>());
  if (Json::parse(serialize_calibration(calibration)) != fields)
    fail("its calibration has fields that are unknown");
  if (calibration.temperature <= 0) fail("its temperature is not above 0");
  return calibration;
}

}  // namespace resnet
