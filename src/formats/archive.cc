#include "formats/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <clocale>
#include <exception>
#include <new>

#include "core/error.h"
#include "core/machine.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int64_t kBlockBytes = 64 << 10;

/// libarchive gives names in the thread's locale, and none at all if that lacks their letters.
class Utf8Locale {
 public:
  Utf8Locale() : outer_(uselocale(utf8())) {}
  ~Utf8Locale() { uselocale(outer_); }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  static locale_t utf8() {
    static auto* const kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return kLocale;
  }

  locale_t outer_;
};

/// Feeds a `FileReader` to libarchive. An exception cannot pass through C, so it is kept in `error`.
struct Input {
  const FileReader& file;
  int64_t position = 0;
  std::string block;
  std::exception_ptr error;

  static la_ssize_t read(archive*, void* self, const void** bytes) {
    Input& input = *static_cast<Input*>(self);
    try {
      input.block =
          input.file.read(input.position, std::min(kBlockBytes, input.file.size() - input.position));
    } catch (...) {
      input.error = std::current_exception();
      return ARCHIVE_FATAL;
    }
    input.position += std::ssize(input.block);
    *bytes = input.block.data();
    return std::ssize(input.block);
  }

  static la_int64_t skip(archive*, void* self, la_int64_t wanted) {
    Input& input = *static_cast<Input*>(self);
    const int64_t skipped = std::clamp<int64_t>(wanted, 0, input.file.size() - input.position);
    input.position += skipped;
    return skipped;
  }

  static la_int64_t seek(archive*, void* self, la_int64_t offset, int whence) {
    Input& input = *static_cast<Input*>(self);
    int64_t base = 0;
    if (whence == SEEK_CUR) base = input.position;
    if (whence == SEEK_END) base = input.file.size();
    input.position = base + std::clamp<int64_t>(offset, -base, input.file.size() - base);
    return input.position;
  }
};

bool has_format(archive* handle, int format) {
  return (archive_format(handle) & ARCHIVE_FORMAT_BASE_MASK) == format;
}

std::string from_code_page_437(const std::string& name) {
  std::string utf8;
  return icu::UnicodeString(name.c_str(), "ibm-437").toUTF8String(utf8);
}

std::string with_slashes(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return name;
}

ArchiveEntry::Kind kind_of(archive_entry* header, std::string_view name) {
  using Kind = ArchiveEntry::Kind;
  if (archive_entry_hardlink(header) != nullptr) return Kind::HardLink;
  switch (archive_entry_filetype(header)) {
    case AE_IFREG: return name.ends_with('/') ? Kind::Folder : Kind::File;
    case AE_IFDIR: return Kind::Folder;
    case AE_IFLNK: return archive_entry_symlink(header) != nullptr ? Kind::SymbolicLink : Kind::Other;
    default: return Kind::Other;
  }
}

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> endings) {
  const std::string lower = lower_ascii(name);
  return std::ranges::any_of(endings, [&](std::string_view ending) { return lower.ends_with(ending); });
}

}  // namespace

bool has_tar_extension(std::string_view name) {
  return ends_with_any(
      name, {".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".tzst"});
}

bool has_archive_extension(std::string_view name) {
  return has_tar_extension(name) || ends_with_any(name, {".zip", ".7z"});
}

bool begins_like_archive(const FileReader& file) {
  constexpr std::pair<int64_t, std::string_view> kSignatures[] = {
      {0, "PK\x03\x04"}, {0, "7z\xBC\xAF\x27\x1C"}, {257, "ustar"}};
  return std::ranges::any_of(kSignatures, [&](const auto& signature) {
    const auto& [offset, bytes] = signature;
    return file.size() >= offset + std::ssize(bytes) && file.read(offset, std::ssize(bytes)) == bytes;
  });
}

// libarchive does not show an entry's CRC, so this looks at the directory that ends the file.
bool zip_lacks_crcs(const FileReader& file) {
  constexpr std::string_view kRecordSignature = "PK\1\2";
  constexpr size_t kCrcOffset = 16, kSizeOffset = 24, kFieldBytes = 4;
  const int64_t tail_bytes = std::min(file.size(), kBlockBytes);
  const std::string tail = file.read(file.size() - tail_bytes, tail_bytes);
  const size_t record = tail.rfind(kRecordSignature);
  if (record == std::string::npos || record + kSizeOffset + kFieldBytes > tail.size()) return false;
  const auto is_zero = [&](size_t offset) {
    return tail.substr(record + offset, kFieldBytes) == std::string(kFieldBytes, '\0');
  };
  // Zero is also the true CRC of an empty entry.
  return is_zero(kCrcOffset) && !is_zero(kSizeOffset);
}

struct ArchiveReader::State {
  Input input;
  std::unique_ptr<archive, int (*)(archive*)> handle = {archive_read_new(), archive_read_free};
  std::string piece = std::string(kBlockBytes, '\0');
  std::string entry_name;
};

ArchiveReader::ArchiveReader(const FileReader& file, Mode mode)
    : state_(std::make_unique<State>(State{.input = {file}})) {
  archive* handle = state_->handle.get();
  if (handle == nullptr) throw std::bad_alloc();
  // Not "all filters", some of which run other programs.
  archive_read_support_filter_gzip(handle);
  archive_read_support_filter_bzip2(handle);
  archive_read_support_filter_xz(handle);
  archive_read_support_filter_zstd(handle);
  if (mode == Mode::Decompress) {
    archive_read_support_format_raw(handle);
  } else {
    archive_read_support_format_tar(handle);
    archive_read_support_format_7zip(handle);
    // By the directory at its end: read as a stream, a zip file that is cut short may pass for whole.
    archive_read_support_format_zip_seekable(handle);
  }
  if (mode == Mode::IgnoreCrcs) archive_read_set_format_option(handle, "zip", "ignorecrc32", "1");
  archive_read_set_read_callback(handle, Input::read);
  archive_read_set_skip_callback(handle, Input::skip);
  archive_read_set_seek_callback(handle, Input::seek);
  archive_read_set_callback_data(handle, &state_->input);
  const Utf8Locale locale;
  if (archive_read_open1(handle) != ARCHIVE_OK) fail_reading();
}

ArchiveReader::~ArchiveReader() = default;

std::optional<ArchiveEntry> ArchiveReader::next() {
  const Utf8Locale locale;
  archive* handle = state_->handle.get();
  archive_entry* header = nullptr;
  const int status = archive_read_next_header(handle, &header);
  const bool is_tar = has_format(handle, ARCHIVE_FORMAT_TAR);
  const int64_t position = archive_filter_bytes(handle, 0);
  if (status == ARCHIVE_EOF) {
    // libarchive accepts a tar file that stops between two entries, without the zeros that mark its end.
    if (is_tar && position == archive_read_header_position(handle)) fail_reading();
    return std::nullopt;
  }
  const bool has_header = status == ARCHIVE_OK || status == ARCHIVE_WARN;
  if (!has_header || archive_entry_pathname(header) == nullptr || archive_entry_is_encrypted(header) != 0)
    fail_reading();

  ArchiveEntry entry = {.name = with_slashes(archive_entry_pathname(header)),
                        .size = std::max<int64_t>(archive_entry_size(header), 0)};
  entry.name_is_guessed = has_format(handle, ARCHIVE_FORMAT_ZIP) && to_utf8(entry.name) != entry.name;
  if (entry.name_is_guessed) entry.name = from_code_page_437(entry.name);
  entry.kind = kind_of(header, entry.name);
  if (entry.kind == ArchiveEntry::Kind::HardLink)
    entry.link_target = with_slashes(archive_entry_hardlink(header));
  if (entry.kind == ArchiveEntry::Kind::SymbolicLink)
    entry.link_target = with_slashes(archive_entry_symlink(header));
  if (is_tar && !is_compressed() && archive_entry_sparse_count(header) == 0) entry.offset = position;
  state_->entry_name = entry.name;
  return entry;
}

void ArchiveReader::read(FunctionRef<void(std::string_view piece)> sink) {
  std::string& piece = state_->piece;
  while (const la_ssize_t count = archive_read_data(state_->handle.get(), piece.data(), piece.size())) {
    if (count < 0) fail_reading();
    sink({piece.data(), static_cast<size_t>(count)});
  }
}

std::string ArchiveReader::read_all(int64_t max_bytes) {
  std::string bytes;
  read([&](std::string_view piece) {
    if (std::ssize(bytes) + std::ssize(piece) > max_bytes)
      fail("{}: its entry '{}' is larger than the limit of {}; pack it again without that",
           state_->input.file.path(), printable(state_->entry_name), format_bytes(max_bytes));
    bytes += piece;
  });
  return bytes;
}

bool ArchiveReader::is_compressed() const {
  return archive_filter_code(state_->handle.get(), 0) != ARCHIVE_FILTER_NONE;
}

bool ArchiveReader::is_gzip() const {
  return archive_filter_code(state_->handle.get(), 0) == ARCHIVE_FILTER_GZIP;
}

void ArchiveReader::fail_reading() const {
  if (state_->input.error) std::rethrow_exception(state_->input.error);
  archive* handle = state_->handle.get();
  const std::string& path = state_->input.file.path();
  if (archive_format(handle) != 0 && archive_read_has_encrypted_entries(handle) > 0)
    fail("{}: is encrypted; unpack it with its password, and give the folder", path);
  const char* reported = archive_error_string(handle);
  const std::string cause = reported != nullptr ? printable(trim(reported)) : "it ends early";
  // Such as Deflate64, which Windows chooses for large files.
  if (cause.find("ompression method") != std::string::npos)
    fail("{}: cannot be unpacked here ({}); unpack it with another program, and give the folder", path,
         cause);
  fail("{}: is damaged, cut short, or no zip, tar or 7z file ({}); copy or download it again", path, cause);
}

}  // namespace resnet
