#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "io/file.h"

namespace resnet {

/// Whether the name ends as a tar file's does, plain or compressed.
bool has_tar_extension(std::string_view name);
/// That, or as a zip or 7z file's.
bool has_archive_extension(std::string_view name);
/// Whether the file begins as a zip, 7z or plain tar file does.
bool begins_like_archive(const FileReader& file);

/// Whether a zip file's last entry has a CRC of zero, as all have when its writer computed none.
bool zip_lacks_crcs(const FileReader& file);

struct ArchiveEntry {
  enum class Kind { File, Folder, SymbolicLink, HardLink, Other };
  Kind kind = Kind::File;
  /// With '/' between its parts. It comes from the archive, and may lead anywhere.
  std::string name;
  /// The name was in some old code page, and has been read in the one that zip's standard names.
  bool name_is_guessed = false;
  std::string link_target;
  /// What the header claims, or 0 if it does not say.
  int64_t size = 0;
  /// Where the bytes lie, if they are in one piece in an uncompressed tar file.
  std::optional<int64_t> offset;
};

/// Reads a zip, 7z or tar file (plain, gzip, bzip2, xz or zstd) from start to end, through libarchive.
/// Throws Error if it is damaged, cut short or encrypted. `file` must outlive the reader.
class ArchiveReader {
 public:
  enum class Mode {
    Entries,
    IgnoreCrcs,  ///< the entries of a zip file whose writer left its CRCs out
    Decompress,  ///< the whole of a compressed file is one entry, named `kDecompressedName`
  };
  static constexpr std::string_view kDecompressedName = "data";

  explicit ArchiveReader(const FileReader& file, Mode mode = Mode::Entries);
  ~ArchiveReader();
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  /// Nothing at the end.
  std::optional<ArchiveEntry> next();
  /// Hands the current entry's bytes to `sink`, piece by piece.
  void read(FunctionRef<void(std::string_view piece)> sink);
  /// The current entry's bytes. More than `max_bytes` are an Error.
  std::string read_all(int64_t max_bytes);

  /// Whether the file is compressed as a whole, so that skipping an entry costs as much as reading it.
  bool is_compressed() const;
  bool is_gzip() const;

 private:
  struct State;
  [[noreturn]] void fail_reading() const;

  std::unique_ptr<State> state_;
};

}  // namespace resnet
