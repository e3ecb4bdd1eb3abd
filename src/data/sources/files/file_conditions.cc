#include "data/sources/files/file_conditions.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "data/sources/lists/label_text.h"

namespace resnet {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kGoodWords =
    "good ok okay normal nominal healthy health pass passed intact undamaged nodefect nondefective";
constexpr std::string_view kDefectWords =
    "bad ng nok notok defect defects defective anomaly anomalies anomalous abnormal damaged broken faulty "
    "fail failed reject rejects rejected";

/// Nothing if it says neither that nor the opposite.
std::optional<bool> says_defective(const std::string& name) {
  const bool has_defect_word = has_word(name, kDefectWords);
  if (has_defect_word == has_word(name, kGoodWords)) return std::nullopt;
  return has_defect_word != has_word(name, "not no non without free");
}

/// Those of `labels` that --good_class names. A model may be scored on data that calls them otherwise.
Names named_good(const DataRequest& request, const Names& labels, const std::string& origin) {
  const std::string flag = request.options.config.good_class.value_or("");
  const ClassPositions positions(labels);
  Names good;
  for (const std::string& name : positions.of(flag) >= 0 ? Names{flag} : split_labels(flag, ",")) {
    if (positions.of(name) >= 0) {
      good.push_back(labels[positions.of(name)]);
    } else if (!request.for_evaluation() && !labels.empty()) {
      fail("{}: has no class '{}'; give --good_class one of {}", origin, name, quote_some(labels));
    }
  }
  return good;
}

Names good_among(const DataRequest& request, const Names& labels, const Contents& contents) {
  Names good = named_good(request, labels, contents.origin);
  const auto is_defect = [](const std::string& label) { return says_defective(label) == true; };
  if (!good.empty() || std::ranges::all_of(labels, is_defect)) return good;
  std::ranges::copy_if(labels, std::back_inserter(good),
                       [](const std::string& label) { return says_defective(label) == false; });
  if (good.size() == 1) return good;
  if (labels.size() == 1 && request.is_training_data() && contents.dataset.unlabelled == 0) return labels;
  fail("{}: cannot tell which of {} are the good images; name their class with --good_class", contents.origin,
       quote_some(labels));
}

}  // namespace

std::optional<bool> is_all_defective(const Folder& folder, bool is_for_training) {
  const Folders inner = folder.image_folders();
  const std::optional<bool> by_name = says_defective(folder.name);
  // A name such as defect_photos may be that of a project, and not of what the folder holds.
  const bool is_plain_name = by_name && words_of(folder.name).size() == 1;
  const auto has_own_condition = [](const Folder* each) { return says_defective(each->name).has_value(); };
  if (!inner.empty())
    return is_plain_name && std::ranges::none_of(inner, has_own_condition) ? by_name : std::nullopt;
  return is_for_training && !is_plain_name ? false : by_name;
}

void read_conditions(const DataRequest& request, FilesOfSplits& splits, Contents& contents) {
  std::set<std::string> present;
  for (const ImageFiles& files : splits | std::views::values) {
    for (const ImageFile& file : files) present.insert(file.class_names.at(0));
  }
  present.erase(kGoodByPlace);
  Names defects = ordered_classes(present);
  const Names good = good_among(request, defects, contents);
  std::erase_if(defects, [&](const std::string& label) { return std::ranges::count(good, label) > 0; });
  if (!good.empty() && !defects.empty())
    notice("{}: {} is good, and the defects are {}", contents.origin, quote_some(good), quote_some(defects));

  contents.dataset.class_names = {condition_name(/*is_defective=*/true)};
  const std::set<std::string> defective(defects.begin(), defects.end());
  for (ImageFiles& files : splits | std::views::values) {
    for (ImageFile& file : files) {
      if (defective.contains(file.class_names[0])) file.labels = {0};
    }
  }
}

}  // namespace resnet
