#include "io/file.h"

#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <tuple>
#include <utility>

#include "core/error.h"
#include "core/machine.h"
#include "core/random.h"
#include "io/cache.h"
#include "io/descriptor.h"
#include "io/google/folders.h"

namespace resnet {
namespace {

constexpr std::string_view kUnfinishedPrefix = ".resnet-unfinished-";
constexpr const char* kOwnDescriptors = "/proc/self/fd";

std::string path_of_descriptor(int descriptor) { return fmt::format("{}/{}", kOwnDescriptors, descriptor); }

struct stat status_of(const Descriptor& file, const std::string& path) {
  struct stat status = {};
  if (fstat(file.number(), &status) != 0) fail_io(path, "read");
  if (S_ISDIR(status.st_mode)) fail_io(path, "read", EISDIR);
  return status;
}

/// Makes a rename last. Some file systems cannot sync a folder, and the file is in place by now anyway.
void sync_folder(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

bool is_link(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_symlink(path, absent);
}

/// A private file must stay private when it is replaced. Not every user or file system can set these.
void take_owner_and_mode(int descriptor, const std::string& replaced) {
  struct stat status = {};
  if (stat(replaced.c_str(), &status) != 0) return;
  constexpr auto kSameOwner = static_cast<uid_t>(-1);
  std::ignore = fchown(descriptor, kSameOwner, status.st_gid);
  fchmod(descriptor, status.st_mode & ACCESSPERMS);
  std::ignore = fchown(descriptor, status.st_uid, status.st_gid);
}

int64_t nanoseconds(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

std::string unfinished_path(const std::string& folder, uint64_t attempt) {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  const uint64_t tag =
      Random({static_cast<uint64_t>(getpid()), static_cast<uint64_t>(nanoseconds(now)), attempt}).bits();
  return join_path(folder, fmt::format("{}{:016x}", kUnfinishedPrefix, tag));
}

[[noreturn]] void fail_too_large(const std::string& path, int64_t max_bytes) {
  fail("{}: is larger than the limit of {}", path, format_bytes(max_bytes));
}

bool upload_from(const FileReader& file, const std::string& to, int64_t replaced_generation) {
  const auto bytes = [&](int64_t offset, int64_t size) { return file.read(offset, size); };
  const bool stored =
      cloud::upload_object(cloud::normalized(to), file.size(), bytes, replaced_generation).has_value();
  cloud::forget_listings();
  return stored;
}

}  // namespace

std::optional<FileInfo> file_info(const std::string& path) {
  if (is_remote(path)) return cloud::remote_file_info(path);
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

bool is_pipe_or_device(const std::string& path) {
  return !is_remote(path) && file_info(path).value_or(FileInfo()).kind == FileInfo::Kind::Other;
}

FolderEntries list_entries(const std::string& folder) {
  if (is_remote(folder)) return cloud::list_remote_entries(folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) fail_io(folder, "list");
  FolderEntries entries;
  errno = 0;
  for (const dirent* entry = nullptr; (entry = readdir(stream.get())) != nullptr; errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    const bool is_unclear = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
    std::error_code unreachable;  // whoever opens it reports that
    const bool is_inner_folder = is_unclear
                                     ? std::filesystem::is_directory(join_path(folder, name), unreachable)
                                     : entry->d_type == DT_DIR;
    (is_inner_folder ? entries.folders : entries.files).emplace_back(name);
  }
  if (errno != 0) fail_io(folder, "list");
  std::ranges::sort(entries.files);
  std::ranges::sort(entries.folders);
  return entries;
}

std::vector<std::string> list_folder(const std::string& folder) {
  const FolderEntries entries = list_entries(folder);
  std::vector<std::string> names;
  std::ranges::set_union(entries.files, entries.folders, std::back_inserter(names));
  return names;
}

std::vector<std::string> list_subfolders(const std::string& folder) {
  if (is_remote(folder)) return cloud::list_remote_subfolders(folder);
  return is_folder(folder) ? list_entries(folder).folders : std::vector<std::string>();
}

std::vector<std::string> match_paths(const std::string& pattern) {
  if (file_info(pattern)) return {pattern};
  if (is_remote(pattern)) return cloud::match_remote_paths(pattern);
  glob_t found = {};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

std::string read_file(const std::string& path, int64_t max_bytes) {
  if (is_remote(path)) {
    const FileReader file(path);
    if (file.size() > max_bytes) fail_too_large(path, max_bytes);
    return file.read(0, file.size());
  }
  const Descriptor file(path, O_RDONLY, "read");
  std::string bytes;
  int64_t filled = 0;
  // One byte more than the size shows the end, or that this is a pipe, which has no size.
  for (int64_t expected = status_of(file, path).st_size;; expected = filled) {
    if (expected > max_bytes) fail_too_large(path, max_bytes);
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
  if (is_remote(path_)) {
    const std::optional<cloud::Object> object = cloud::find_object(cloud::normalized(path_));
    if (!object) {
      cloud::forget_listings();
      fail_io(path_, "read", ENOENT);
    }
    size_ = object->size;
    ranges_ = cloud::ranges_of(*object);
    return;
  }
  Descriptor file(path_, O_RDONLY | O_NONBLOCK, "read");  // a named pipe would wait for a writer
  size_ = status_of(file, path_).st_size;
  descriptor_ = file.release();
}

FileReader::~FileReader() {
  if (descriptor_ >= 0) close(descriptor_);
}

void FileReader::read(int64_t offset, std::span<std::byte> out) const {
  if (ranges_ && offset >= 0 && offset <= size_ - std::ssize(out)) return ranges_(offset, out);
  while (!out.empty()) {
    const ssize_t count = ranges_ ? 0 : pread(descriptor_, out.data(), out.size(), offset);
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
  if (is_remote(folder)) return;
  std::error_code code;
  std::filesystem::create_directories(folder, code);
  if (code && !is_folder(folder)) fail_io(folder, "make the folder", code.value());
}

void require_writable_folder(const std::string& folder) {
  if (is_remote(folder)) {
    const auto probe = cloud::upload_object(unfinished_path(cloud::normalized(folder), 0), "", 0);
    if (probe) cloud::remove_object(*probe);
    return;
  }
  make_folders(folder);
  AtomicWriter(join_path(folder, ".")).write("a full disk refuses this");
}

AtomicWriter::AtomicWriter(std::string path) : path_(std::move(path)) {
  const bool remote = is_remote(path_);
  if (!remote && is_link(path_) && is_file(path_)) path_ = canonical_path(path_);
  if (remote)
    replaced_generation_ = cloud::find_object(cloud::normalized(path_)).value_or(cloud::Object()).generation;
  folder_ = remote ? cache_folder(Cache::Uploads) : parent_path(path_);
  // Unlike mkstemp, open() gives the file the permissions that the umask asks for.
  constexpr mode_t kPermissions = 0666;
  if (access(kOwnDescriptors, F_OK) == 0)
    descriptor_ = open(folder_.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, kPermissions);
  for (uint64_t attempt = 0; descriptor_ < 0; ++attempt) {
    temporary_ = unfinished_path(folder_, attempt);
    descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kPermissions);
    if (descriptor_ < 0 && errno != EEXIST) fail_io(folder_, "write in this folder");
  }
}

AtomicWriter::~AtomicWriter() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicWriter::write(std::string_view bytes) {
  write_all(descriptor_, bytes, is_remote(path_) ? folder_ : path_);
}

void AtomicWriter::write(std::span<const std::byte> bytes) {
  write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void AtomicWriter::upload() const {
  if (!upload_from(FileReader(path_of_descriptor(descriptor_)), path_, replaced_generation_))
    throw IoError(path_ + ": another program wrote it at the same time; stop that one, or use another place");
}

// A link cannot replace a file, so the bytes get a hidden name for the moment before the rename.
void AtomicWriter::name_temporary() {
  for (uint64_t attempt = 0; temporary_.empty(); ++attempt) {
    const std::string name = unfinished_path(folder_, attempt);
    if (linkat(AT_FDCWD, path_of_descriptor(descriptor_).c_str(), AT_FDCWD, name.c_str(),
               AT_SYMLINK_FOLLOW) == 0) {
      temporary_ = name;
    } else if (errno != EEXIST) {
      fail_io(path_, "write");
    }
  }
}

void AtomicWriter::commit() {
  if (is_remote(path_)) return upload();
  take_owner_and_mode(descriptor_, path_);
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_io(path_, "write");
  // A rename would replace a device or a pipe, such as /dev/null, with a plain file.
  if (is_pipe_or_device(path_))
    throw IoError(fmt::format("{}: is a device or a pipe; name an ordinary file", path_));
  name_temporary();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_io(path_, "write");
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

bool upload_new_file(const std::string& from, const std::string& to) {
  return upload_from(FileReader(from), to, 0);
}

void rename_file(const std::string& from, const std::string& to) {
  if (is_remote(from) || is_remote(to)) {
    constexpr int64_t kPiece = 16 << 20;
    const FileReader file(from);
    AtomicWriter copy(to);
    for (int64_t at = 0; at < file.size(); at += kPiece)
      copy.write(file.read(at, std::min(kPiece, file.size() - at)));
    copy.commit();
    return remove_file(from);
  }
  if (rename(from.c_str(), to.c_str()) != 0) fail_io(to, "write");
  sync_folder(parent_path(to));
}

void remove_file(const std::string& path) {
  if (is_remote(path)) {
    if (const auto object = cloud::find_object(cloud::normalized(path))) cloud::remove_object(*object);
    return cloud::forget_listings();
  }
  if (remove(path.c_str()) != 0 && errno != ENOENT) fail_io(path, "remove");
}

}  // namespace resnet
