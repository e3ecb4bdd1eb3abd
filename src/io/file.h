#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/error.h"

/// All file access goes through here. A path is local, or gs://BUCKET/NAME in Cloud Storage.
/// Paths are bytes, and local ones need not be UTF-8. Links are followed.
namespace resnet {

/// The file system refused or failed, as opposed to a file holding the wrong bytes.
class IoError : public Error {
 public:
  using Error::Error;
};

inline constexpr std::string_view kRemotePrefix = "gs://";
inline bool is_remote(std::string_view path) { return path.starts_with(kRemotePrefix); }

/// `name` below `folder`, or `name` itself if it is absolute or `folder` is empty.
std::string join_path(std::string_view folder, std::string_view name);
/// The last part of `path`, whatever slashes trail it.
std::string base_name(std::string_view path);
/// What comes before the last part: "." for a bare name.
std::string parent_path(std::string_view path);
/// Absolute, with the links and dots of the parts that exist resolved.
std::string canonical_path(const std::string& path);

struct FileInfo {
  enum class Kind { File, Folder, Other };
  Kind kind = Kind::File;
  int64_t size = 0;
  int64_t modified_ns = 0;
  /// Changes whenever the file is written or replaced, even if its time is set back. For keying caches.
  /// In Cloud Storage it is the generation.
  uint64_t version = 0;
};
/// Nothing if there is no such file, or it is a link to none.
std::optional<FileInfo> file_info(const std::string& path);
bool is_file(const std::string& path);
bool is_folder(const std::string& path);
/// Reading one may never end.
bool is_pipe_or_device(const std::string& path);

/// The names in `folder`, sorted as bytes.
std::vector<std::string> list_folder(const std::string& folder);
/// The same by their kind, which costs no look at each file. Whatever is no folder counts as a file.
struct FolderEntries {
  std::vector<std::string> files, folders;
};
FolderEntries list_entries(const std::string& folder);
/// Those of them that are folders. In Cloud Storage it is one request, and a folder that is absent has none.
std::vector<std::string> list_subfolders(const std::string& folder);
/// The paths that match a shell pattern, sorted as bytes. A path that exists matches only itself.
std::vector<std::string> match_paths(const std::string& pattern);

/// The whole file, or pipe. One of more than `max_bytes` is an Error, before anything is allocated for it.
std::string read_file(const std::string& path, int64_t max_bytes = int64_t{1} << 30);

/// Reads ranges of a file. If that is meanwhile removed or replaced, a local file still gives its old bytes,
/// and a remote one an IoError. Safe from several threads.
class FileReader {
 public:
  /// Fills `out` from a range that lies inside the file.
  using Ranges = std::function<void(int64_t offset, std::span<std::byte> out)>;

  explicit FileReader(std::string path);
  /// For bytes that come from elsewhere. `path` is for messages.
  FileReader(std::string path, int64_t size, Ranges ranges)
      : path_(std::move(path)), size_(size), ranges_(std::move(ranges)) {}
  ~FileReader();
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }
  /// Fills `out`. Throws IoError if the file ends first.
  void read(int64_t offset, std::span<std::byte> out) const;
  /// Checks the range against `size()` before allocating.
  std::string read(int64_t offset, int64_t size) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  int64_t size_ = 0;
  Ranges ranges_;
};

/// Makes `folder` and any parents that it lacks.
void make_folders(const std::string& folder);
/// Makes `folder` if need be, and throws unless a file can be written in it.
void require_writable_folder(const std::string& folder);

/// Writes a file that appears whole or not at all, even after a crash or a power cut. One that it replaces
/// passes on its permissions, and a link stays a link.
/// Until `commit`, the bytes are in a file without a name, which goes with the object or the process. Where
/// the file system has no such files, it is a hidden one. That of a remote path is in the cache folder.
class AtomicWriter {
 public:
  explicit AtomicWriter(std::string path);
  ~AtomicWriter();
  AtomicWriter(const AtomicWriter&) = delete;
  AtomicWriter& operator=(const AtomicWriter&) = delete;

  void write(std::string_view bytes);
  void write(std::span<const std::byte> bytes);
  /// Syncs, and puts the file in place of any that had its path. A remote one is an IoError if someone else
  /// has written it meanwhile.
  void commit();

 private:
  void upload() const;
  void name_temporary();

  std::string path_;
  std::string folder_;     ///< where the bytes are
  std::string temporary_;  ///< their name there, if they have one
  int descriptor_ = -1;
  int64_t replaced_generation_ = 0;
};
/// One `AtomicWriter` from start to end.
void write_file(const std::string& path, std::string_view bytes);
/// Removes the hidden files that killed `AtomicWriter`s left in `folder`. Call it holding the folder's lock.
void remove_unfinished_writes(const std::string& folder);

/// Adds to the end of a local file, making it if need be. Not synced.
void append_file(const std::string& path, std::string_view bytes);
/// Returns once what was appended would survive a power cut.
void sync_file(const std::string& path);
/// Copies to a remote path, unless that exists or someone else makes it first.
bool upload_new_file(const std::string& from, const std::string& to);
/// Replaces `to` atomically. With a remote path on either side, that is a copy and then a removal.
void rename_file(const std::string& from, const std::string& to);
/// Removes a file or an empty folder. One that is not there is no error.
void remove_file(const std::string& path);

}  // namespace resnet
