#include "train/solve/candidate_table.h"

#include <algorithm>

#include "core/notice.h"
#include "tasks/score_sheet.h"

namespace resnet {

void announce_candidates(const std::vector<Candidate>& candidates, const Criterion& headline) {
  size_t name_width = 0;
  for (const Candidate& candidate : candidates)
    name_width = std::max(name_width, candidate.pretrained.size());
  const auto line = [&](bool chosen, const auto&... cells) {
    notice("{} {:<{}}  {:<8}  {:<6}  {:>7}  {:>6}  {:>6}  {:>4}  {:>8}", chosen ? '*' : ' ', cells...);
  };
  line(false, "Network", name_width, "Features", "Image", headline.label, "Loss", "Images", "MB", "Images/s");
  for (const Candidate& each : candidates) {
    if (!each.why_skipped.empty()) {
      notice("  {:<{}}  skipped: {}", each.pretrained, name_width, each.why_skipped);
      continue;
    }
    line(each.chosen, each.pretrained, name_width, each.features, each.resize_mode,
         each.score && !headline.is_share ? fmt::format("{:.3f}", *each.score) : percent(each.score),
         each.loss ? fmt::format("{:.3f}", *each.loss) : "-", each.examples,
         fmt::format("{:.0f}", each.megabytes),
         each.images_per_second ? fmt::format("{:.0f}", *each.images_per_second) : "-");
  }
}

std::string describe(const Candidate& candidate) {
  const char* layers = candidate.features == "last"      ? "its last layer"
                       : candidate.features == "layers"  ? "its last and inner layers"
                       : candidate.features == "patches" ? "the patches of its inner layers"
                       : candidate.features == "names"   ? "its last layer and the classes' names"
                                                         : "trained further";
  const char* images = candidate.resize_mode == "crop"  ? "the middle of each image"
                       : candidate.resize_mode == "pad" ? "whole images, padded"
                                                        : "whole images";
  return fmt::format("{}, {}, on {}", candidate.pretrained, layers, images);
}

}  // namespace resnet
