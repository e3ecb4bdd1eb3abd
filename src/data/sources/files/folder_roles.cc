#include "data/sources/files/folder_roles.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "io/text.h"

namespace resnet {
namespace {

bool is_class_of_model(const Folder* folder, const DataRequest& request) {
  return request.for_evaluation() && std::ranges::count(*request.model_classes, class_name(folder->name)) > 0;
}

bool is_generic(const Folder* folder) { return has_word(folder->name, kGenericWords); }

/// As "train" and "seg_pred" do.
bool says_its_use(const Folder* folder) {
  return split_in_name(folder->name) ||
         has_word(folder->name, "pred predict prediction predictions inference unlabeled unlabelled");
}

bool may_hold_lists(const Folder* folder) { return std::ranges::any_of(folder->other_files, may_be_list); }

int levels_below(const Folder* folder) {
  const Folders inner = folder->image_folders();
  return inner.empty() ? 0 : 1 + levels_below(inner[0]);
}

/// Where several names fit a split, the plainest wins.
size_t plainness(const Folder* folder) {
  constexpr std::string_view kPlainest[] = {"train", "validation", "val", "valid", "eval", "test"};
  return std::end(kPlainest) - std::ranges::find(kPlainest, lower_ascii(folder->name));
}

/// Whether a folder that is named like a split is more than a heap of images.
bool is_structured(const Folder* folder) {
  return may_hold_lists(folder) || (!folder->subfolders().empty() && folder->images.empty()) ||
         folder->image_folders().size() > 1;
}

const Folder* choose_among(Folders folders, Split split) {
  const auto rank = [](const Folder* folder) { return std::pair(is_structured(folder), plainness(folder)); };
  std::ranges::stable_sort(folders, std::greater(), rank);
  // Among heaps of images a list will choose, and a test split changes nothing that is learnt.
  if (folders.size() > 1 && rank(folders[1]) == rank(folders[0]) && is_structured(folders[0]) &&
      split != Split::Test)
    fail("{}: could be the same split as {}; merge them, or give one to --ignore", folders[0]->path,
         folders[1]->path);
  return folders[0];
}

/// A folder called "train" or "test_tube" may also be a class, of vehicles or of glassware.
bool are_splits(const Folder& root, std::map<Split, Folders> named) {
  if (std::ranges::all_of(root.image_folders(), says_its_use)) return true;
  const auto structured = [&](Split split) { return std::ranges::any_of(named[split], is_structured); };
  return structured(Split::Train) && (std::ranges::any_of(named[Split::Train], plainness) ||
                                      structured(Split::Validation) || structured(Split::Test));
}

/// Some archives hold a second copy of everything, in a folder beside the classes.
bool repeats_its_siblings(const Folder* folder, const Folders& all) {
  const auto is_inside = [&](const Folder* other) {
    return other == folder || std::ranges::binary_search(folder->folder_names, other->name);
  };
  if (all.size() < 3 || !std::ranges::all_of(all, is_inside)) return false;
  notice("{}: not used, since it repeats the class folders beside it", folder->path);
  return true;
}

/// A level of folders inside the classes may be the classes itself, if it holds their images or repeats.
void refuse_inner_level(const Folder& root, const Folders& classes) {
  std::map<std::string, size_t> classes_with;  // by an inner folder's name
  size_t holding_all = 0, repeats = 0;
  int inner_level = 0;
  for (const Folder* folder : classes) {
    int level = 2;
    Folders inner = folder->image_folders();
    // One "images" in a class is plain, as is its own name again.
    for (; folder->images.empty() && inner.size() == 1 &&
           (is_generic(inner[0]) || inner[0]->name == folder->name);
         ++level) {
      folder = inner[0];
      inner = folder->image_folders();
    }
    if (inner.empty()) continue;
    inner_level = level;
    holding_all += folder->images.empty();
    for (const Folder* each : inner) repeats = std::max(repeats, ++classes_with[each->name]);
  }
  if (const size_t count = std::max(holding_all, repeats > 1 ? repeats : 0); 2 * count < classes.size())
    return;
  std::vector<std::string> names;
  names.reserve(classes_with.size());
  for (const auto& [name, count] : classes_with) names.push_back(name);
  fail(
      "{}: the classes may be {} (--class_level 1), or the folders inside them, {} (--class_level {}); "
      "choose one, or pass over some of those folders with --ignore NAME",
      root.path, quote_some(names_of(classes)), quote_some(names), inner_level);
}

}  // namespace

std::vector<std::string> names_of(const Folders& folders) {
  std::vector<std::string> names(folders.size());
  std::ranges::transform(folders, names.begin(), &Folder::name);
  return names;
}

const Folder* wrapped_by(const Folder& folder, const DataRequest& request) {
  if (!folder.images.empty()) return nullptr;
  Folders inner = folder.image_folders();
  const bool has_images = !inner.empty();
  if (!has_images) inner = folder.subfolders(/*with_conversions=*/true);
  if (inner.size() != 1 || is_class_of_model(inner[0], request)) return nullptr;
  if (request.options.config.class_level > std::max(levels_below(inner[0]), 1)) return nullptr;
  // A lone folder of images is one class, unless its name or a list says otherwise.
  const bool is_class = has_images && inner[0]->image_folders().empty() && !may_hold_lists(inner[0]) &&
                        !is_generic(inner[0]) && !says_its_use(inner[0]);
  return is_class ? nullptr : inner[0];
}

SplitFolders find_split_folders(const Folder& root, const DataRequest& request) {
  std::map<Split, Folders> named;
  for (const Folder* folder : root.subfolders()) {
    const std::optional<Split> split = split_in_name(folder->name);
    if (split && (folder->has_images() || plainness(folder) > 0) && !is_class_of_model(folder, request))
      named[*split].push_back(folder);
  }
  if (named.empty() || !are_splits(root, named)) return {};
  SplitFolders folders = {.unused = root.image_folders()};
  for (const auto& [split, candidates] : named)
    std::erase(folders.unused, folders.chosen[split] = choose_among(candidates, split));
  std::erase_if(folders.unused, [&](const Folder* folder) { return !may_give_classes(*folder, request); });
  return folders;
}

bool may_give_classes(const Folder& folder, const DataRequest& request) {
  const auto gives_classes = [&](const auto& split) { return may_give_classes(*split.second, request); };
  if (const SplitFolders splits = find_split_folders(folder, request); !splits.chosen.empty())
    return std::ranges::any_of(splits.chosen, gives_classes);
  if (const Folder* inner = wrapped_by(folder, request)) return may_give_classes(*inner, request);
  const Folders inner = folder.image_folders();
  return inner.size() > 1 && !std::ranges::all_of(inner, is_generic);
}

Folders find_class_folders(const Folder& folder, const DataRequest& request) {
  const std::optional<int> level = request.options.config.class_level;
  Folders classes = folder.subfolders();
  std::erase_if(classes, [](const Folder* inner) {
    return !inner->has_images() &&
           (has_word(inner->name, kLabelWords) || is_note(inner->name) ||
            has_word(inner->name, "meta metadata splits lists assets docs figures notebooks scripts code"));
  });
  std::erase_if(classes, [all = classes](const Folder* inner) { return repeats_its_siblings(inner, all); });
  for (int deeper = 1; deeper < level.value_or(1); ++deeper) {
    for (const Folder* outer : std::exchange(classes, {}))
      std::ranges::copy(outer->image_folders(), std::back_inserter(classes));
    if (classes.empty())
      fail("{}: has no folders of images at --class_level {}; lower it", folder.path, deeper + 1);
  }
  if (!level && !request.own_record && !classes.empty() && !is_class_of_model(classes[0], request))
    refuse_inner_level(folder, classes);
  return classes;
}

}  // namespace resnet
