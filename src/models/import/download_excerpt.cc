#include "models/import/download_excerpt.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

/// Enough for the header of some thousands of tensors.
constexpr int64_t kStartBytes = 1 << 20;
constexpr int64_t kMostUnsyncedBytes = 8 << 20;

/// A file that grows over several runs. An excerpt has no checksum to show what a power cut has damaged, so
/// the bytes that may not have reached the disk are bounded, and fetched again.
class GrowingFile {
 public:
  /// Keeps what it can of a file that begins with `head`, and else starts one.
  GrowingFile(std::string path, const std::string& head) : path_(std::move(path)) {
    if (!resume(head)) {
      remove_file(path_);
      append_file(path_, head);
      size_ = std::ssize(head);
    }
    sync();
  }

  int64_t size() const { return size_; }

  void append(std::string_view bytes) {
    if (size_ + std::ssize(bytes) - synced_ > kMostUnsyncedBytes) sync();
    append_file(path_, bytes);
    size_ += std::ssize(bytes);
  }

  void sync() {
    sync_file(path_);
    synced_ = size_;
  }

 private:
  bool resume(const std::string& head) {
    size_ = file_info(path_).value_or(FileInfo{}).size - kMostUnsyncedBytes;
    if (size_ < std::ssize(head) || FileReader(path_).read(0, std::ssize(head)) != head) return false;
    std::error_code error;
    std::filesystem::resize_file(path_, size_, error);
    return !error;
  }

  std::string path_;
  int64_t size_ = 0, synced_ = 0;
};

/// Adds to `file` what it lacks of the excerpt.
void complete(GrowingFile& file, const HttpRequest& request, const SafetensorsExcerpt& excerpt,
              const Progress& progress) {
  int64_t total = std::ssize(excerpt.head);
  for (const ByteRange& range : excerpt.ranges) total += range.size();
  int64_t size_with_range = std::ssize(excerpt.head);
  for (const ByteRange& range : excerpt.ranges) {
    size_with_range += range.size();
    const int64_t missing = size_with_range - file.size();
    if (missing <= 0) continue;
    download_range(request, {range.end - missing, range.end}, [&](std::string_view piece) {
      file.append(piece);
      if (progress) progress(file.size(), total);
    });
    if (file.size() != size_with_range)
      fail("{}: has changed during the download; try again, and check HF_ENDPOINT and any proxy",
           request.url);
  }
  file.sync();
}

}  // namespace

bool download_excerpt(const HttpRequest& request, const TensorFilter& wanted, const std::string& path,
                      const Progress& progress) {
  const std::string partial = path + ".incomplete";
  try {
    std::string start;
    const int64_t file_bytes = download_range(request, {0, kStartBytes}, [&](std::string_view piece) {
      start += piece;
      if (progress) progress(0, 0);
    });
    const std::optional<SafetensorsExcerpt> excerpt = plan_excerpt(request.url, start, file_bytes, wanted);
    if (!excerpt) return false;
    make_folders(parent_path(path));
    GrowingFile file(partial, excerpt->head);
    complete(file, request, *excerpt, progress);
  } catch (const RangeIgnored&) {
    remove_file(partial);
    return false;
  }
  rename_file(partial, path);
  return true;
}

}  // namespace resnet
