#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace resnet {

/// How one logit becomes a number in the data's own unit.
struct NumberScale {
  float mean = 0, deviation = 1;
  /// The lowest and the highest, if the numbers are whole grades. Answers stay between them.
  std::optional<std::pair<float, float>> grades;
  /// Half the width of an answer's interval. Empty until errors on held-out images have shown it.
  std::optional<float> margin;
};

/// An image is anomalous if its score is at least `threshold`.
struct AlarmRule {
  float threshold = 0;
  double false_alarms = 0;  ///< the share of good images that it was set for
};

/// What training has found, beside the weights, that turns logits into answers. Classes need none.
struct Readout {
  std::vector<NumberScale> scales;  ///< one for each logit
  std::optional<AlarmRule> alarm;

  bool is_empty() const { return scales.empty() && !alarm; }
  bool has_intervals() const { return !scales.empty() && scales.front().margin; }
};

/// For people, such as "90% intervals of ±0.7". Empty if there is nothing to say.
std::string describe(const Readout& readout);

std::string serialize_readout(const Readout& readout);
/// Throws if the text is no readout that this release knows.
Readout parse_readout(const std::string& json);

}  // namespace resnet
