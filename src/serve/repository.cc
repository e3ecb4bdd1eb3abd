#include "serve/repository.h"

#include <malloc.h>

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet::serve {
namespace {

using State = VersionStatus::State;

/// How many retired versions, and how many failed ones, a model's status lists.
constexpr size_t kEndedListed = 10;

// A version's own folder serves as well, as Vertex AI gives it.
std::vector<ExportedVersion> versions_in(const std::string& base) {
  std::vector<ExportedVersion> found = exported_versions(base);
  if (found.empty() && is_file(join_path(base, kServingFile))) found.push_back({1, base});
  return found;
}

[[noreturn]] void fail_without_version(const ServedModel& model) {
  const std::string& base = model.config.base_path;
  if (!model.files.empty()) fail("{}: none of its versions loads; the messages above say why", base);
  if (!is_folder(base)) fail("{}: no such folder; give the --export_dir of `resnet export`", base);
  if (!checkpoint_steps(base).empty()) fail("{}: is a run; give it as --model_dir, or export it", base);
  if (versions_in(base).empty())
    fail("{}: holds no numbered version; give the --export_dir of `resnet export`", base);
  fail("{}: holds none of the specific versions of {}; list one that it has", base,
       printable(model.config.name));
}

void require_labelled_versions(const ServedModel& model) {
  for (const auto& [label, version] : model.config.labels) {
    if (model.version(version)) continue;
    fail(
        "the label {} of {} is for version {}, which is not served; add that to the model_version_policy, or "
        "pass --allow_version_labels_for_unavailable_models",
        printable(label), printable(model.config.name), version);
  }
}

void note_retired(const ServedModel& before, ServedModel& after) {
  after.retired = before.retired;
  for (const auto& [number, file] : before.files) {
    if (file->servable) after.retired.push_back(number);
  }
  std::erase_if(after.retired, [&](int64_t number) { return after.files.contains(number); });
  if (after.retired.size() > kEndedListed)
    after.retired.erase(after.retired.begin(), after.retired.end() - kEndedListed);
}

void announce_changes(const ServedModel& before, const ServedModel& after) {
  const std::string name = printable(after.config.name);
  for (const auto& [number, file] : after.files) {
    if (!file->servable || file->servable == before.version(number)) continue;
    notice("Serving version {} of {} on {}.{}", number, name, file->servable->device(),
           trained_on_synthetic_data(file->servable->model())
               ? " It was trained on synthetic data: its answers mean nothing."
               : "");
  }
  for (const auto& [label, number] : after.config.labels) {
    if (before.version(number) && !after.version(number))
      notice("The label {} of {} is for version {}, which is no longer served.", printable(label), name,
             number);
  }
  if (after.config.specific == before.config.specific) return;
  for (const int64_t number : after.config.specific) {
    if (!after.files.contains(number)) notice("{} has no version {} yet.", after.config.base_path, number);
  }
}

}  // namespace

std::shared_ptr<Servable> ServedModel::version(int64_t number) const {
  const auto found = files.find(number);
  return found == files.end() ? nullptr : found->second->servable;
}

std::shared_ptr<Servable> ServedModel::latest() const {
  for (const auto& [number, file] : files) {
    if (file->servable) return file->servable;
  }
  return nullptr;
}

const ServedModel* find_model(const Catalog& catalog, const std::string& name) {
  const auto found =
      std::ranges::find_if(catalog, [&](const ServedModel& model) { return model.config.name == name; });
  return found == catalog.end() ? nullptr : &*found;
}

void Repository::configure(const std::vector<ModelConfig>& models) {
  Catalog next;
  try {
    for (const ModelConfig& config : models) {
      const ServedModel& model = next.emplace_back(load_versions(config));
      if (!model.latest()) fail_without_version(model);
      if (!options_.allow_version_labels_for_unavailable_models) require_labelled_versions(model);
    }
  } catch (const std::exception&) {
    refused_ = std::move(next);
    set_loading(std::nullopt);
    throw;
  }
  refused_.clear();
  publish(std::move(next));
}

void Repository::refresh() {
  Catalog next = *catalog();
  std::exception_ptr failure;
  for (ServedModel& model : next) {
    try {
      ServedModel found = load_versions(model.config);
      if (!found.latest()) {
        // The failures are kept too, so that they are not tried again.
        for (const auto& [number, file] : model.files) {
          if (file->servable) found.files[number] = file;
        }
      }
      model = std::move(found);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  publish(std::move(next));
  if (failure) std::rethrow_exception(failure);
}

ServedModel Repository::load_versions(const ModelConfig& config) {
  ServedModel model = {config};
  const std::vector<ExportedVersion> versions =
      config.step ? std::vector<ExportedVersion>{{*config.step}} : versions_in(config.base_path);
  int64_t served = 0;
  for (auto version = versions.rbegin(); version != versions.rend() && served < config.latest; ++version) {
    const bool wanted = config.specific.empty() || config.specific.contains(version->number);
    if (!wanted || model.files.contains(version->number)) continue;
    const auto& file = model.files[version->number] = load(config, *version);
    if (file->servable) ++served;
  }
  return model;
}

std::shared_ptr<const LoadedFile> Repository::load(const ModelConfig& config,
                                                   const ExportedVersion& version) {
  const std::string& name = config.name;
  const bool of_a_run = config.step.has_value();
  const std::string path = of_a_run ? config.base_path : join_path(version.folder, kServingFile);
  const auto file = std::make_shared<LoadedFile>(LoadedFile{file_info(path).value_or(FileInfo()).version});
  std::shared_ptr<const LoadedFile> earlier = files_[path].lock();
  if (earlier && earlier->file_version == file->file_version) return earlier;
  set_loading(std::pair(name, version.number));
  try {
    file->servable = std::make_shared<Servable>(path, version.number, of_a_run, options_, telemetry_);
    servables_.push_back(file->servable);
  } catch (const UsageError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;  // no fault of the file's, so it is tried again
  } catch (const std::exception& error) {
    notice("Version {} is not served as {}: {}", version.number, printable(name), error.what());
    file->error = error.what();
    if (earlier) file->servable = earlier->servable;
  }
  telemetry_.count_load(file->error.empty());
  files_[path] = file;
  return file;
}

void Repository::set_loading(std::optional<std::pair<std::string, int64_t>> version) {
  const std::scoped_lock lock(mutex_);
  loading_ = std::move(version);
}

void Repository::publish(Catalog next) {
  const std::shared_ptr<const Catalog> before = catalog();
  const ServedModel none;
  const auto earlier = [&](const ServedModel& model) -> const ServedModel& {
    const ServedModel* found = find_model(*before, model.config.name);
    return found != nullptr ? *found : none;
  };
  for (ServedModel& model : next) note_retired(earlier(model), model);
  const auto after = std::make_shared<const Catalog>(std::move(next));
  {
    const std::scoped_lock lock(mutex_);
    catalog_ = after;
    loading_.reset();
  }
  for (const ServedModel& model : *after) announce_changes(earlier(model), model);
  for (const ServedModel& model : *before) {
    if (find_model(*after, model.config.name) == nullptr)
      notice("{} is no longer served.", printable(model.config.name));
  }
}

void Repository::free_unused() {
  std::erase_if(files_, [](const auto& entry) { return entry.second.expired(); });
  for (const std::shared_ptr<Servable>& servable : servables_) servable->explainer().free_if_unused();
  if (std::erase_if(servables_, [](const auto& servable) { return servable.use_count() == 1; }) > 0)
    malloc_trim(0);
}

std::shared_ptr<const Catalog> Repository::catalog() const {
  const std::scoped_lock lock(mutex_);
  return catalog_;
}

std::vector<VersionStatus> Repository::statuses(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  std::map<int64_t, VersionStatus, std::greater<>> all;
  if (const ServedModel* model = find_model(*catalog_, name)) {
    for (const int64_t number : model->retired) all[number] = {number, State::End};
    size_t failures = 0;
    for (const auto& [number, file] : model->files) {
      if (file->servable || ++failures <= kEndedListed)
        all[number] = {number, file->servable ? State::Available : State::End, file->error};
    }
  }
  if (loading_ && loading_->first == name) {
    VersionStatus& status = all[loading_->second];
    if (status.state != State::Available) status = {loading_->second, State::Loading};
  }
  std::vector<VersionStatus> listed;
  listed.reserve(all.size());
  for (auto& [number, status] : all) listed.push_back(std::move(status));
  return listed;
}

}  // namespace resnet::serve
