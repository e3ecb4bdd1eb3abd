#include "train/solve/networks.h"

#include <cmath>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "models/import/pretrained.h"
#include "train/solve/choice.h"

namespace resnet {
namespace {

struct PublishedNetwork {
  const char* name;
  double megabytes;  ///< of its body in float32, which is also about its download
  /// For an image of 224 pixels, in billions. MobileNet's are counted fivefold, since memory holds it back.
  double operations;
};

// All are under the Apache licence 2.0. docs/choosing.md has the trials.
constexpr PublishedNetwork kNetworks[] = {{"timm/mobilenetv3_large_100.ra_in1k", 17, 2.2},
                                          {"facebook/dinov2-small", 88, 12.3},
                                          {"google/siglip2-base-patch16-224", 372, 35.5}};

double operations_per_second(const TrainConfig& config, Backend& backend) {
  constexpr double kOfAccelerator = 20e12, kOfUnknownCore = 30e9, kShareOfPeak = 0.7;
  if (backend.is_accelerator()) return kOfAccelerator * backend.replicas();
  const std::optional<DevicePeaks> peaks = backend.measure_peaks();
  if (!peaks) return kOfUnknownCore * available_cores();
  const bool is_doubled = config.dtype == DType::BF16 && backend.accelerates(DType::BF16);
  return kShareOfPeak * peaks->flops_per_second * (is_doubled ? 2 : 1);
}

}  // namespace

// It was trained on its patches as well as on whole images.
std::string network_for_patches() { return kNetworks[1].name; }

double seconds_allowed(const TrainConfig& config) {
  return config.time_budget.value_or(std::chrono::hours(1)).count();
}

std::string rough_duration(double seconds) {
  constexpr double kMinute = 60, kHour = 3600, kRoundSeconds = 10;
  if (seconds < 1.5 * kMinute)
    return fmt::format("{:.0f} seconds", kRoundSeconds * std::ceil(seconds / kRoundSeconds));
  if (seconds < 1.5 * kHour) return fmt::format("{:.0f} minutes", seconds / kMinute);
  return fmt::format("{:.1f} hours", seconds / kHour);
}

std::vector<Offer> offers_for(const SolveJob& job, Backend& backend, const std::string& used_before) {
  constexpr double kUsualSide = 224, kSecondsToDecode = 0.004;
  const TrainConfig& config = job.config();
  const Dataset& data = job.data;
  const auto images = static_cast<double>(std::min(data.train.size(), kMostImagesSolved) +
                                          data.validation.size() + data.test.size());
  const auto sample = static_cast<double>(std::min(data.train.size(), kImagesInFirstRound));
  const double scale = std::pow(config.image_size.value_or(kUsualSide) / kUsualSide, 2);
  const double rate = operations_per_second(config, backend);

  std::vector<Offer> offers;
  double download = 0, seconds = 0, seconds_of_smaller = 0;
  for (const PublishedNetwork& network : kNetworks) {
    const bool is_first = offers.empty();
    Offer& offer = offers.emplace_back(network.name, network.megabytes);
    offer.seconds_per_image = network.operations * 1e9 * scale / rate + kSecondsToDecode / available_cores();
    const double with_it = seconds_of_smaller + images * offer.seconds_per_image;
    if (offer.megabytes > config.max_model_mb.value_or(INFINITY)) {
      if (is_first) {
        fail_usage(
            "the smallest network that --pretrained auto has takes {} MB; raise --max_model_mb, or name one",
            offer.megabytes);
      }
      offer.why_skipped = "it is larger than --max_model_mb";
    } else if (!is_first && offer.name != used_before && with_it > seconds_allowed(config)) {
      offer.why_skipped =
          fmt::format("it would take about {}; a longer --time_budget allows it", rough_duration(with_it));
    } else {
      if (!is_at_hand(offer.name)) download += offer.megabytes;
      seconds = with_it;
      seconds_of_smaller += (is_first ? images : sample) * offer.seconds_per_image;
    }
  }
  notice("Choosing a pretrained network{}. That takes up to about {}, and less for images that it has seen.",
         download > 0 ? fmt::format(", with a download of up to {:.0f} MB, once", download) : "",
         rough_duration(seconds));
  return offers;
}

}  // namespace resnet
