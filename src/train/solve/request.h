#pragma once

#include "train/config/resolve.h"

/// Which runs have their classifier solved on a frozen network, or their images remembered, rather than
/// taking steps.
namespace resnet {

/// The words that --pretrained takes in place of weights.
inline constexpr const char* kAutoWeights = "auto";
inline constexpr const char* kNoWeights = "none";

inline bool names_weights(std::string_view pretrained) {
  return pretrained != kAutoWeights && pretrained != kNoWeights;
}

/// Keys of a solved run's `CheckpointInfo::progress`: the penalty, the name of the network if it was chosen,
/// and the preprocessing that its weights came with.
inline constexpr const char* kPenaltyKey = "penalty";
inline constexpr const char* kChosenNetworkKey = "chosen_network";
inline constexpr const char* kWeightsPreprocessingKey = "weights_preprocessing";

inline bool was_solved(const CheckpointInfo& checkpoint) {
  return checkpoint.progress.contains(kPenaltyKey) || checkpoint.readout.alarm;
}

/// Whether the request leaves room for it; the data may still call for steps. Throws UsageError if it asks
/// for both. `config` is as `find_origin` leaves it.
bool may_solve(TrainConfig config, const Origin& origin, int ranks);

}  // namespace resnet
