#pragma once

#include "graph/backend.h"
#include "train/solve/job.h"

namespace resnet {

/// A published network that --pretrained auto may take.
struct Offer {
  std::string name;
  double megabytes = 0;
  double seconds_per_image = 0;  ///< a guess, for this device
  std::string why_skipped;       ///< empty if it is to be tried
};

/// From the smallest up; a later one is better on most data. Says what is to be downloaded and how long it
/// will take. The network that the run has used before is never too slow, since its features are stored.
/// Throws UsageError if none is small enough.
std::vector<Offer> offers_for(const SolveJob& job, Backend& backend, const std::string& used_before);

/// The one that --pretrained auto takes for a memory of patches.
std::string network_for_patches();

/// The time that the run may take.
double seconds_allowed(const TrainConfig& config);

/// Such as "40 seconds" or "2.5 hours".
std::string rough_duration(double seconds);

}  // namespace resnet
