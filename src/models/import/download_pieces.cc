#include "models/import/download_pieces.h"

#include <algorithm>

#include "core/error.h"
#include "io/text.h"

namespace resnet {
namespace {

/// A request's round trip takes about as long as this many bytes, and common words lie close together.
constexpr int64_t kPieceBytes = 256 << 10;

int64_t size_of_remote(const std::string& folder, const RangeDownload& download) {
  const std::string note = join_path(folder, "size");
  if (const auto noted = is_file(note) ? parse_integer(read_file(note)) : std::nullopt) return *noted;
  std::string first_byte;
  const int64_t size = download({0, 1}, first_byte);
  make_folders(folder);
  write_file(note, std::to_string(size));
  return size;
}

}  // namespace

std::shared_ptr<const FileReader> read_in_pieces(const std::string& name, const std::string& folder,
                                                 const RangeDownload& download) {
  const int64_t size = size_of_remote(folder, download);
  const auto fetch_piece = [=](ByteRange piece) {
    std::string path = join_path(folder, fmt::format("{}-{}", piece.begin, piece.end));
    if (file_info(path).value_or(FileInfo{}).size == piece.size()) return path;
    std::string bytes;
    if (download(piece, bytes) != size)
      fail("{}: has changed during the download; try again, and check HF_ENDPOINT and any proxy", name);
    write_file(path, bytes);
    return path;
  };
  return std::make_shared<FileReader>(name, size, [=](int64_t offset, std::span<std::byte> out) {
    while (!out.empty()) {
      const int64_t begin = offset - offset % kPieceBytes;
      const ByteRange piece = {begin, std::min(begin + kPieceBytes, size)};
      const int64_t count = std::min(std::ssize(out), piece.end - offset);
      FileReader(fetch_piece(piece)).read(offset - begin, out.first(count));
      offset += count;
      out = out.subspan(count);
    }
  });
}

}  // namespace resnet
