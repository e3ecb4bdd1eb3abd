#include "serve/repository.h"

#include <malloc.h>

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"

namespace resnet::serve {

using State = VersionStatus::State;

Repository::Repository(const Options& options, Telemetry& telemetry)
    : options_(options), telemetry_(telemetry) {
  const std::string& base = options.model_base_path;
  if (versions().empty()) {
    fail("{}: {}; give the --export_dir of `resnet export`", base,
         is_folder(base) ? "holds no numbered version" : "no such folder");
  }
  refresh();
  if (!current_) fail("{}: none of its versions loads; the messages above say why", base);
}

// A version's own folder serves as well, as Vertex AI gives it.
std::vector<ExportedVersion> Repository::versions() const {
  const std::string& base = options_.model_base_path;
  std::vector<ExportedVersion> found = exported_versions(base);
  if (found.empty() && is_folder(base) && is_file(join_path(base, kServingFile))) found.push_back({1, base});
  return found;
}

void Repository::refresh() {
  // Freed here, so that no request pays for it and the memory can go back to the system.
  if (std::erase_if(retired_, [](const auto& servable) { return servable.use_count() == 1; }) > 0)
    malloc_trim(0);
  const std::vector<ExportedVersion> found = versions();
  for (auto version = found.rbegin(); version != found.rend(); ++version) {
    const uint64_t file_version =
        file_info(join_path(version->folder, kServingFile)).value_or(FileInfo()).version;
    const auto known = records_.find(version->number);
    if (known != records_.end() && known->second.file_version == file_version) {
      if (known->second.status.state == State::Available) return;
      if (!known->second.status.error.empty()) continue;
    }
    if (load(*version, file_version)) return;
  }
}

bool Repository::load(const ExportedVersion& version, uint64_t file_version) {
  const bool replaces_itself = current_ && current_->version() == version.number;
  if (!replaces_itself) record({{version.number, State::Loading}, file_version});
  std::shared_ptr<Servable> loaded;
  try {
    loaded = std::make_shared<Servable>(join_path(version.folder, kServingFile), version.number, options_,
                                        telemetry_);
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    notice("Version {} is not served: {}", version.number, error.what());
    record({{version.number, replaces_itself ? State::Available : State::End, error.what()}, file_version});
    telemetry_.count_load(false);
    return replaces_itself;
  }
  telemetry_.count_load(true);
  {
    const std::scoped_lock lock(mutex_);
    if (current_) {
      records_[current_->version()].status.state = State::End;
      retired_.push_back(current_);
    }
    current_ = loaded;
    records_[version.number] = {{version.number, State::Available}, file_version};
  }
  notice("Serving version {} on {}.{}", version.number, loaded->device(),
         trained_on_synthetic_data(loaded->model())
             ? " It was trained on synthetic data: its answers mean nothing."
             : "");
  return true;
}

void Repository::record(const Record& record) {
  constexpr size_t kRemembered = 100;
  const std::scoped_lock lock(mutex_);
  records_[record.status.version] = record;
  const VersionStatus& lowest = records_.rbegin()->second.status;
  if (records_.size() > kRemembered && lowest.state == State::End && lowest.error.empty())
    records_.erase(std::prev(records_.end()));
}

std::shared_ptr<Servable> Repository::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

std::vector<VersionStatus> Repository::statuses() const {
  const std::scoped_lock lock(mutex_);
  std::vector<VersionStatus> all;
  all.reserve(records_.size());
  for (const auto& [number, record] : records_) all.push_back(record.status);
  return all;
}

}  // namespace resnet::serve
