#include "train/run/default_folder.h"

#include <algorithm>
#include <filesystem>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "data/dataset.h"
#include "data/sources/layout.h"
#include "formats/archive.h"
#include "io/file.h"
#include "io/text.h"
#include "settings/config_file.h"
#include "settings/table.h"
#include "train/config/plan.h"
#include "train/run_folder.h"

namespace resnet {
namespace {

using Texts = std::map<std::string, std::string>;

/// The settings that say which images are trained on.
constexpr const char* kTrainingSources[] = {"data_dir",          "train_csv",      "train_data_path",
                                            "bigtable_instance", "bigtable_table", "use_synthetic_data"};

std::string without_data_extension(std::string name) {
  if (has_archive_extension(name) || is_among(extension_of(name), kListExtensions)) name = stem_of(name);
  return extension_of(name) == "tar" ? stem_of(name) : name;
}

/// As "train", "labels" and "train-*" do, which many data sets have.
bool names_only_a_part(const std::string& name) {
  const auto is_role = [](const std::string& word) {
    return split_in_name(word) || is_among(word, kLabelWords);
  };
  const auto says_nothing = [&](const std::string& word) {
    return is_role(word) || is_among(word, kGenericWords);
  };
  const std::vector<std::string> words = words_of(name);
  const bool is_pattern = name.find_first_of("*?{") != std::string::npos;
  return is_pattern || (std::ranges::any_of(words, is_role) && std::ranges::all_of(words, says_nothing));
}

/// Links are not followed, since the name that the user knows is the link's.
std::string name_from_path(const std::string& path) {
  const std::filesystem::path whole = is_remote(path)
                                          ? std::filesystem::path(path.substr(kRemotePrefix.size()))
                                          : std::filesystem::absolute(path).lexically_normal();
  std::string chosen = "data";
  for (const std::filesystem::path& part : whole.relative_path()) {
    std::string name = without_data_extension(part.string());
    name.erase(0, name.find_first_not_of('.'));  // which would hide the folder
    if (!name.empty() && !names_only_a_part(name)) chosen = name;
  }
  return chosen;
}

std::string name_of_data(const TrainConfig& config) {
  if (config.use_synthetic_data.value_or(false)) return "synthetic";
  if (is_given(config.bigtable_instance))
    return name_from_path(config.bigtable_table.value_or(BigtableOptions().table));
  for (const auto* path : {&config.data_dir, &config.train_csv, &config.train_data_path}) {
    if (is_given(*path)) return name_from_path(path->value_or(""));
  }
  if (config.custom.input) fail_usage("--model_dir is required where no data is named; see `train --help`");
  fail_usage("name the data, as in `resnet train photos`; or give --model_dir, to resume the run there");
}

/// Those of `settings` that are among `kTrainingSources`, but for defaults, which a run may or may not
/// record.
Texts sources_among(const Texts& settings, SettingList& table) {
  Texts sources;
  for (const char* name : kTrainingSources) {
    const auto found = settings.find(name);
    if (found != settings.end() && found->second != table[name].spec().default_text) sources.insert(*found);
  }
  return sources;
}

std::optional<CheckpointInfo> newest_header(const std::string& folder) {
  std::vector<int64_t> steps = checkpoint_steps(folder);
  for (; !steps.empty(); steps.pop_back()) {
    if (auto info = peek_at_checkpoint(checkpoint_path(folder, steps.back()))) return info;
  }
  return std::nullopt;
}

bool is_of_program(const CheckpointInfo& run, const Model& custom) {
  const bool has_own_loss = run.progress.contains(kCustomLossKey);
  if (custom.function) return run.model == custom.name;
  return run.model == CheckpointInfo().model && has_own_loss == static_cast<bool>(custom.loss);
}

enum class Use { Free, SameRun, Taken };

/// Tells folders apart for one request.
class FolderJudge {
 public:
  explicit FolderJudge(TrainConfig config) : config_(std::move(config)), table_(settings_of(config_)) {
    sources_ = sources_among(record_settings(table_, {}).values, table_);
  }

  Use use_of(const std::string& folder) {
    if (!file_info(folder)) return Use::Free;
    if (!is_folder(folder)) return Use::Taken;
    if (const std::optional<CheckpointInfo> run = newest_header(folder))
      return is_of_program(*run, config_.custom) ? use_by(run->settings) : Use::Taken;
    if (const std::string path = join_path(folder, RunFolder::kSettingsFileName); is_file(path))
      return use_by(settings_in(path));
    // A run that ended before it wrote anything has left only hidden files, such as its lock.
    return std::ranges::all_of(list_folder(folder), is_clutter) ? Use::Free : Use::Taken;
  }

 private:
  Use use_by(const Texts& settings) {
    return sources_among(settings, table_) == sources_ ? Use::SameRun : Use::Taken;
  }

  /// None if it is not a file that this program wrote.
  Texts settings_in(const std::string& path) {
    try {
      return read_config(parse_config(read_file(path, kMaxConfigBytes)), table_).values;
    } catch (const Error&) {
      return {};
    }
  }

  TrainConfig config_;
  SettingList table_;
  Texts sources_;
};

std::vector<std::string> names_in_runs_folder() {
  const std::string runs(kRunsFolder);
  return is_folder(runs) ? list_subfolders(runs) : std::vector<std::string>();
}

}  // namespace

std::string default_model_dir(const TrainConfig& config) {
  const std::string name = name_of_data(config);
  const auto folder_of = [&](int64_t number) {
    return join_path(kRunsFolder, number == 1 ? name : fmt::format("{}-{}", name, number));
  };
  FolderJudge judge(config);
  // The run may lie beyond a number that has become free.
  std::set<int64_t> numbers = {1};
  for (const std::string& other : names_in_runs_folder()) {
    if (other.starts_with(name + "-"))
      numbers.insert(parse_integer(other.substr(name.size() + 1)).value_or(1));
  }
  for (const int64_t number : numbers) {
    if (judge.use_of(folder_of(number)) == Use::SameRun) return folder_of(number);
  }
  int64_t number = 1;
  while (judge.use_of(folder_of(number)) != Use::Free) ++number;
  return folder_of(number);
}

std::vector<std::string> runs_in_default_place() {
  std::vector<std::string> runs;
  for (const std::string& name : names_in_runs_folder()) {
    if (std::string folder = join_path(kRunsFolder, name); !checkpoint_steps(folder).empty())
      runs.push_back(std::move(folder));
  }
  return runs;
}

}  // namespace resnet
