#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.h"
#include "models/import/pretrained.h"
#include "models/import/towers.h"

namespace resnet {

/// True for "owner/name" and "owner/name@revision".
bool is_hub_name(std::string_view text);

/// A model on the Hugging Face hub, seen through the cache that the hub's own clients keep, and set up by the
/// same variables: HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN (or a saved login) and HF_HUB_OFFLINE.
/// Several processes may fetch at once.
class HubModel {
 public:
  /// `name` must pass `is_hub_name`. Contacts nothing.
  HubModel(const std::string& name, DownloadWatcher watcher);

  /// From now on only the cache answers. `why` is for messages.
  void go_offline(std::string why) { why_offline_ = std::move(why); }

  /// From now on, what is fetched for a safetensors file may be an excerpt with that tower's tensors alone.
  /// Excerpts lie in the model's folder where the hub's clients do not look. The hub has no checksum for
  /// them.
  void need_only(std::optional<Tower> tower) { tower_ = std::move(tower); }

  /// The file's path in the cache, fetched and verified if need be, or nothing if the model has no such file.
  /// All files come from one commit. If the hub cannot be reached, or a newer commit cannot be stored, the
  /// cache answers, with a notice.
  std::optional<std::string> fetch(const std::string& file);
  /// The same for a file that few models have. Offline, one of which the cache knows nothing counts as
  /// absent.
  std::optional<std::string> fetch_if_available(const std::string& file);
  /// For a file that was not available: throws if that is only because the hub was not asked.
  void require_known(const std::string& file) const;

  /// For reading a little of a large file. Unless the cache has all of it, the pieces that are read are
  /// fetched and kept beside the excerpts. The reader must not outlive this object.
  std::shared_ptr<const FileReader> open_in_pieces(const std::string& file);

  /// Makes the fetched commit the one that offline use finds. Call it once all its files are there, so that
  /// an interrupted update leaves the older commit usable.
  void remember_revision() const;

  /// Whether some revision of it has been fetched before.
  bool is_cached() const;

  /// "owner/name@commit", once a file has been fetched.
  std::string pinned_name() const { return repository_ + "@" + commit_; }

 private:
  struct RemoteFile {
    std::string commit;
    std::string etag;
  };
  Progress progress() const { return watcher_ ? watcher_(repository_) : nullptr; }
  std::string url(const std::string& file) const;
  std::string snapshot_path(const std::string& file) const;
  std::string absence_path(const std::string& file) const;
  std::string ref_path() const;
  std::string blob_path(const std::string& etag) const;
  std::string etag_note_path(const std::string& file) const;
  std::string excerpt_path(const std::string& etag) const;
  std::string pieces_folder(const std::string& file) const;
  std::optional<std::string> cached_path(const std::string& file) const;
  std::optional<RemoteFile> look_up(const std::string& file) const;
  std::optional<std::string> from_cache(const std::string& file);
  std::optional<std::string> fall_back_on_cache(const std::string& file, const std::string& why);
  void add_to_cache(const std::string& file, const std::string& etag) const;
  bool add_excerpt(const std::string& file, const std::string& etag) const;
  void download_blob(const std::string& file, const std::string& etag) const;

  std::string repository_, revision_, cache_, folder_, token_;
  DownloadWatcher watcher_;
  std::optional<Tower> tower_;
  std::string commit_;       ///< empty until known
  std::string why_offline_;  ///< empty while the hub is asked
};

}  // namespace resnet
