#include "io/file.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/machine.h"
#include "core/random.h"

namespace resnet {
namespace {

constexpr std::string_view kUnfinishedPrefix = ".resnet-unfinished-";

std::string_view way_out(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR: return "; check the path";
    case EACCES:
    case EPERM:
    case EROFS: return "; change its permissions or use another place";
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return "; free some space or use another disk";
    default: return "";
  }
}

[[noreturn]] void fail_io(const std::string& path, std::string_view action, int code = errno) {
  throw IoError(
      fmt::format("{}: cannot {}: {}{}", path, action, std::generic_category().message(code), way_out(code)));
}

/// An open file that closes with its scope, unless released.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags, std::string_view action)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (number_ < 0) fail_io(path, action);
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

struct stat status_of(const Descriptor& file, const std::string& path) {
  struct stat status = {};
  if (fstat(file.number(), &status) != 0) fail_io(path, "read");
  if (S_ISDIR(status.st_mode)) fail_io(path, "read", EISDIR);
  return status;
}

void write_all(int descriptor, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail_io(path, "write");
    }
  }
}

/// Makes a rename last. Some file systems cannot sync a folder, and the file is in place by now anyway.
void sync_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

std::string_view without_trailing_slashes(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return path;
}

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  folder = without_trailing_slashes(folder);
  return std::string(folder).append(folder == "/" ? "" : "/").append(name);
}

std::string base_name(std::string_view path) {
  path = without_trailing_slashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string parent_path(std::string_view path) {
  path = without_trailing_slashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(without_trailing_slashes(path.substr(0, slash + 1)));
}

std::string canonical_path(const std::string& path) {
  std::error_code code;
  std::filesystem::path result = std::filesystem::absolute(path, code);
  if (!code) result = std::filesystem::weakly_canonical(result, code);
  if (code) fail_io(path, "resolve", code.value());
  return std::string(without_trailing_slashes(result.native()));
}

std::optional<FileInfo> file_info(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG) return std::nullopt;
    fail_io(path, "read");
  }
  using Kind = FileInfo::Kind;
  const int64_t modified = nanoseconds(status.st_mtim);
  return FileInfo{
      .kind = S_ISREG(status.st_mode)   ? Kind::File
              : S_ISDIR(status.st_mode) ? Kind::Folder
                                        : Kind::Other,
      .size = status.st_size,
      .modified_ns = modified,
      .version = Random({status.st_ino, static_cast<uint64_t>(status.st_size),
                         static_cast<uint64_t>(modified), static_cast<uint64_t>(nanoseconds(status.st_ctim))})
                     .bits()};
}

bool is_file(const std::string& path) {
  const auto info = file_info(path);
  return info && info->kind == FileInfo::Kind::File;
}

bool is_folder(const std::string& path) {
  const auto info = file_info(path);
  return info && info->kind == FileInfo::Kind::Folder;
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code code;
  for (std::filesystem::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code))
    names.push_back(entry->path().filename());
  if (code) fail_io(folder, "list", code.value());
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> match_paths(const std::string& pattern) {
  if (file_info(pattern)) return {pattern};
  glob_t found = {};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

std::string read_file(const std::string& path, int64_t max_bytes) {
  const Descriptor file(path, O_RDONLY, "read");
  std::string bytes;
  int64_t filled = 0;
  // One byte more than the size shows the end, or that this is a pipe, which has no size.
  for (int64_t expected = status_of(file, path).st_size;; expected = filled) {
    if (expected > max_bytes) fail("{}: is larger than the limit of {}", path, format_bytes(max_bytes));
    if (filled == std::ssize(bytes)) bytes.resize(filled == 0 ? expected + 1 : filled + (1 << 16));
    const ssize_t count = ::read(file.number(), bytes.data() + filled, bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_io(path, "read");
    filled += std::max<ssize_t>(count, 0);
  }
  bytes.resize(filled);
  return bytes;
}

FileReader::FileReader(std::string path) : path_(std::move(path)) {
  Descriptor file(path_, O_RDONLY | O_NONBLOCK, "read");  // a named pipe would wait for a writer
  size_ = status_of(file, path_).st_size;
  descriptor_ = file.release();
}

FileReader::~FileReader() { close(descriptor_); }

void FileReader::read(int64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), offset);
    if (count == 0)
      throw IoError(fmt::format("{}: is cut short, with no byte {}; copy it again", path_, offset));
    if (count < 0) {
      if (errno != EINTR) fail_io(path_, "read");
      continue;
    }
    out = out.subspan(count);
    offset += count;
  }
}

std::string FileReader::read(int64_t offset, int64_t size) const {
  if (offset < 0 || size < 0 || offset > size_ || size > size_ - offset) {
    throw IoError(
        fmt::format("{}: is cut short: it has {} bytes, but {} are needed from byte {}; copy it again", path_,
                    size_, size, offset));
  }
  std::string bytes(size, '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void make_folders(const std::string& folder) {
  std::error_code code;
  std::filesystem::create_directories(folder, code);
  if (code && !is_folder(folder)) fail_io(folder, "make the folder", code.value());
}

void require_writable_folder(const std::string& folder) {
  make_folders(folder);
  AtomicWriter(join_path(folder, ".")).write("a full disk refuses this");
}

AtomicWriter::AtomicWriter(std::string path) : path_(std::move(path)) {
  const std::string folder = parent_path(path_);
  // Unlike mkstemp, open() gives the file the permissions that the umask asks for.
  for (uint64_t attempt = 0; descriptor_ < 0; ++attempt) {
    timespec now = {};
    clock_gettime(CLOCK_REALTIME, &now);
    const uint64_t tag =
        Random({static_cast<uint64_t>(getpid()), static_cast<uint64_t>(nanoseconds(now)), attempt}).bits();
    temporary_ = join_path(folder, fmt::format("{}{:016x}", kUnfinishedPrefix, tag));
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_io(folder, "write in this folder");
  }
}

AtomicWriter::~AtomicWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicWriter::write(std::string_view bytes) { write_all(descriptor_, bytes, path_); }

void AtomicWriter::write(std::span<const std::byte> bytes) {
  write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void AtomicWriter::commit() {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_io(path_, "write");
  if (close(std::exchange(descriptor_, -1)) != 0) fail_io(path_, "write");
  // A rename would replace a device or a pipe, such as /dev/null, with a plain file.
  if (const auto old = file_info(path_); old && old->kind == FileInfo::Kind::Other)
    throw IoError(fmt::format("{}: is a device or a pipe; name an ordinary file", path_));
  rename_file(temporary_, path_);
  temporary_.clear();
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicWriter writer(path);
  writer.write(bytes);
  writer.commit();
}

void remove_unfinished_writes(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with(kUnfinishedPrefix)) remove_file(join_path(folder, name));
  }
}

void append_file(const std::string& path, std::string_view bytes) {
  write_all(Descriptor(path, O_WRONLY | O_CREAT | O_APPEND, "write").number(), bytes, path);
}

void sync_file(const std::string& path) {
  if (fsync(Descriptor(path, O_WRONLY, "write").number()) != 0 && errno != EINVAL) fail_io(path, "write");
}

void rename_file(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) fail_io(to, "write");
  sync_folder(parent_path(to));
}

void remove_file(const std::string& path) {
  if (remove(path.c_str()) != 0 && errno != ENOENT) fail_io(path, "remove");
}

std::optional<WriterLock> WriterLock::lock(const std::string& path, bool wait) {
  Descriptor file(path, O_RDWR | O_CREAT, "write");
  while (flock(file.number(), LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) {
    if (errno == EWOULDBLOCK) return std::nullopt;
    // Some cluster file systems have no locks, and refusing to run there would help nobody.
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) break;
    if (errno != EINTR) fail_io(path, "lock");
  }
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  if (ftruncate(file.number(), 0) != 0) fail_io(path, "write");
  write_all(file.number(), fmt::format("process {} on {}", getpid(), host), path);
  return WriterLock(file.release());
}

std::optional<WriterLock> WriterLock::try_acquire(const std::string& path) { return lock(path, false); }

WriterLock WriterLock::acquire(const std::string& path) {
  for (;;) {
    if (auto held = lock(path, true)) return std::move(*held);
  }
}

std::string WriterLock::holder(const std::string& path) {
  const std::string text = is_file(path) ? read_file(path) : "";
  return text.empty() ? "another process" : text;
}

WriterLock::WriterLock(WriterLock&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

WriterLock& WriterLock::operator=(WriterLock&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

WriterLock::~WriterLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string cache_folder(std::string_view name) {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"RESNET_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "resnet"}, {"HOME", ".cache/resnet"}};
  for (const auto& [variable, below] : kPlaces) {
    const char* root = std::getenv(variable);
    if (root == nullptr || *root == '\0') continue;
    std::string folder = join_path(join_path(root, below), name);
    make_folders(folder);
    return folder;
  }
  throw IoError("there is no home folder to keep a cache in; set RESNET_CACHE_DIR");
}

}  // namespace resnet
