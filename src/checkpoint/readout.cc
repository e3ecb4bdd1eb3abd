#include "checkpoint/readout.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"

namespace resnet {

std::string describe(const Readout& readout) {
  if (const std::optional<AlarmRule>& alarm = readout.alarm)
    return fmt::format("a threshold of {:.4g}, for at most {:g}% of false alarms", alarm->threshold,
                       100 * alarm->false_alarms);
  if (!readout.has_intervals()) return "";
  std::vector<std::string> margins;
  margins.reserve(readout.scales.size());
  for (const NumberScale& scale : readout.scales)
    margins.push_back(fmt::format("±{:.4g}", scale.margin.value()));
  return fmt::format("90% intervals of {}", fmt::join(margins, ", "));
}

std::string serialize_readout(const Readout& readout) {
  Json json = Json::object();
  for (const NumberScale& scale : readout.scales) {
    Json fields = {{"mean", scale.mean}, {"deviation", scale.deviation}};
    if (scale.grades) fields["grades"] = *scale.grades;
    if (scale.margin) fields["margin"] = *scale.margin;
    json["scales"].push_back(fields);
  }
  if (const std::optional<AlarmRule>& alarm = readout.alarm)
    json["alarm"] = {{"threshold", alarm->threshold}, {"false_alarms", alarm->false_alarms}};
  return json.dump();
}

Readout parse_readout(const std::string& json) {
  const Json all = Json::parse(json);
  Readout readout;
  for (const Json& fields : all.value("scales", Json::array())) {
    NumberScale scale = {fields.at("mean").get<float>(), fields.at("deviation").get<float>()};
    if (fields.contains("grades")) scale.grades = fields.at("grades").get<std::pair<float, float>>();
    if (fields.contains("margin")) scale.margin = fields.at("margin").get<float>();
    readout.scales.push_back(scale);
    if (scale.margin.has_value() != readout.has_intervals()) fail("only some of its columns have intervals");
  }
  if (all.contains("alarm")) {
    const Json& fields = all.at("alarm");
    readout.alarm = {fields.at("threshold").get<float>(), fields.at("false_alarms").get<double>()};
  }
  if (Json::parse(serialize_readout(readout)) != all) fail("its readout has fields that are unknown");
  return readout;
}

}  // namespace resnet
