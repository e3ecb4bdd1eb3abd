#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "serve/servable.h"

namespace resnet::serve {

struct VersionStatus {
  /// With TensorFlow Serving's numbers.
  enum class State { Loading = 20, Available = 30, End = 50 };
  int64_t version = 0;
  State state = State::Loading;
  std::string error;  ///< empty unless it failed to load
};

/// What came of loading one state of a version's file.
struct LoadedFile {
  uint64_t file_version = 0;
  std::shared_ptr<Servable>
      servable;  ///< after an `error`, that of the file's earlier state if there was one
  std::string error;
};

/// A model as it is served at one moment. It has at least one version.
struct ServedModel {
  ModelConfig config;
  /// The versions that are served, and those that would be if they loaded. Highest first.
  std::map<int64_t, std::shared_ptr<const LoadedFile>, std::greater<>> files;
  /// The last few that were served and are no longer.
  std::vector<int64_t> retired;

  /// Null if it is not served.
  std::shared_ptr<Servable> version(int64_t number) const;
  std::shared_ptr<Servable> latest() const;
};

using Catalog = std::vector<ServedModel>;

/// Keeps loaded the versions that the configuration asks for. It is changed by one thread, and each change
/// takes effect at once and whole.
class Repository {
 public:
  /// Empty until `configure`. The references must outlive the object.
  Repository(const Options& options, Telemetry& telemetry) : options_(options), telemetry_(telemetry) {}

  /// Serves these models from now on. Throws Error, and changes nothing, if one has no version that loads,
  /// or a label for a version that is not served.
  void configure(const std::vector<ModelConfig>& models);
  /// Follows the base paths. A version that fails is reported, and tried again once its file changes. A model
  /// that would be left with none keeps what it has. Throws if a path cannot be listed, after seeing to the
  /// others.
  void refresh();
  /// Frees the versions that have been swapped out, once no request holds them, and what heat maps took.
  void free_unused();

  /// These two are safe from any thread. A version lives as long as a request holds it.
  std::shared_ptr<const Catalog> catalog() const;
  /// Highest first. Empty if there is no such model.
  std::vector<VersionStatus> statuses(const std::string& name) const;

 private:
  ServedModel load_versions(const ModelConfig& config);
  std::shared_ptr<const LoadedFile> load(const ModelConfig& config, const ExportedVersion& version);
  void set_loading(std::optional<std::pair<std::string, int64_t>> version);
  void publish(Catalog next);

  const Options& options_;
  Telemetry& telemetry_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Catalog> catalog_ = std::make_shared<Catalog>();
  std::optional<std::pair<std::string, int64_t>> loading_;

  /// By path, for as long as a catalog holds them.
  std::map<std::string, std::weak_ptr<const LoadedFile>> files_;
  /// What the last configuration had loaded when it was refused, so that trying it again costs little.
  Catalog refused_;
  /// Every version in memory, so that no request is the last to let go of one and pays for freeing it.
  std::vector<std::shared_ptr<Servable>> servables_;
};

/// Null if there is none.
const ServedModel* find_model(const Catalog& catalog, const std::string& name);

}  // namespace resnet::serve
