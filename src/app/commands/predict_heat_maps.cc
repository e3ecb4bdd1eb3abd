#include "app/commands/predict_heat_maps.h"

#include <fmt/core.h>

#include <algorithm>
#include <climits>

#include "image/codecs/decode.h"
#include "io/output.h"
#include "io/sha256.h"
#include "runtime/evidence.h"
#include "runtime/heat_maps.h"

namespace resnet {
namespace {

bool is_jpeg(const FileReader& file) {
  constexpr size_t kSignatureBytes = 32;
  return sniff_format(first_bytes(file, kSignatureBytes)) == ImageFormat::Jpeg;
}

const OutputKind kHeatMap = {"a heat map", is_jpeg};

/// Without dots, which could lead out of the folder. A link keeps its own name.
std::string full_path(const std::string& file) {
  return join_path(canonical_path(parent_path(file)), base_name(file));
}

/// `name` and `suffix`. If no file system takes so long a name, a digest stands in for the end of `name`.
std::string fitting_name(const std::string& name, const std::string& suffix) {
  constexpr size_t kDigestLength = 16;
  if (name.size() + suffix.size() <= NAME_MAX) return name + suffix;
  const std::string end = '-' + sha256(name).substr(0, kDigestLength) + suffix;
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  size_t kept = NAME_MAX - end.size();
  while (kept > 0 && continues_character(name[kept])) --kept;
  return name.substr(0, kept) + end;
}

}  // namespace

HeatMapFolder::HeatMapFolder(std::string path, const std::vector<std::string>& files, Predictor& predictor,
                             std::optional<int> asked)
    : path_(std::move(path)), predictor_(predictor), asked_(asked) {
  evidence_graph(predictor.model().inference);
  require_writable_folder(path_);
  std::string common = full_path(files.at(0));
  for (const std::string& file : files) {
    const std::string other = full_path(file);
    common.erase(std::ranges::mismatch(common, other).in1, common.end());
  }
  common_length_ = common.rfind('/') + 1;
}

std::vector<SavedHeatMap> HeatMapFolder::save(const std::string& file, const Answer& answer) const {
  constexpr int kLongestSide = 2048;
  const Example example = {.file = read_file(file)};
  const std::string folder = parent_path(path_ + '/' + full_path(file).substr(common_length_));
  make_folders(folder);
  std::vector<SavedHeatMap> saved;
  const Task& task = predictor_.task();
  const bool is_numbered = asked_ || task.has_several_maps(predictor_.model());
  for (const int index : asked_ ? std::vector{*asked_} : task.explained(answer)) {
    const HeatMap map = make_heat_map(predictor_, example, index, kLongestSide);
    const std::string suffix = is_numbered ? fmt::format(".heatmap-{}.jpg", index) : ".heatmap.jpg";
    saved.push_back({index, join_path(folder, fitting_name(base_name(file), suffix)), map.evidence});
    write_output(saved.back().path, kHeatMap, map.jpeg);
  }
  return saved;
}

}  // namespace resnet
