#include "io/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "core/error.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr int64_t kPiece = 1 << 18;

/// `read` gives the next of the compressed bytes, and none at their end. `sink` returns whether to go on.
/// Returns what is wrong with the data, if anything.
std::string inflate_stream(FunctionRef<std::string_view()> read, FunctionRef<bool(std::string_view)> sink) {
  constexpr int kEitherHeader = 32;
  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string out(kPiece, '\0');
  for (int status = Z_OK;;) {
    if (stream.avail_in == 0) {
      const std::string_view in = read();
      if (in.empty() && status == Z_STREAM_END) return {};
      stream.next_in = reinterpret_cast<const Bytef*>(in.data());
      stream.avail_in = in.size();
    }
    if (status == Z_STREAM_END) inflateReset(&stream);  // gzip files may be joined end to end
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) return "the compressed data is cut short";
    if (status != Z_OK && status != Z_STREAM_END)
      return fmt::format("the compressed data is damaged ({})",
                         stream.msg != nullptr ? stream.msg : zError(status));
    if (!sink({out.data(), out.size() - stream.avail_out})) return {};
  }
}

void inflate_memory(std::string_view bytes, FunctionRef<bool(std::string_view)> sink) {
  const auto read = [&] {
    const std::string_view piece = bytes.substr(0, kPiece);
    bytes.remove_prefix(piece.size());
    return piece;
  };
  if (const std::string fault = inflate_stream(read, sink); !fault.empty()) fail("{}", fault);
}

}  // namespace

bool looks_compressed(std::string_view start) {
  if (start.size() < 2) return false;
  const unsigned header = static_cast<uint8_t>(start[0]) << 8 | static_cast<uint8_t>(start[1]);
  return header == 0x1F8B || ((header & 0x8F00) == 0x0800 && header % 31 == 0);
}

void inflate_file(const std::string& path, FunctionRef<void(std::string_view piece)> sink) {
  const FileReader file(path);
  std::string in;
  int64_t offset = 0;
  const auto read = [&]() -> std::string_view {
    in = file.read(offset, std::min(kPiece, file.size() - offset));
    offset += std::ssize(in);
    return in;
  };
  const std::string fault = inflate_stream(read, [&](std::string_view piece) {
    sink(piece);
    return true;
  });
  if (!fault.empty()) fail("{}: {}; copy or download it again", path, fault);
}

int64_t inflated_size(std::string_view bytes, int64_t limit) {
  int64_t size = 0;
  inflate_memory(bytes, [&](std::string_view piece) {
    size += std::ssize(piece);
    return size <= limit;
  });
  return size;
}

std::string inflate_bytes(std::string_view bytes, int64_t size) {
  std::string content;
  content.reserve(size);
  inflate_memory(bytes, [&](std::string_view piece) {
    content += piece;
    return true;
  });
  return content;
}

}  // namespace resnet
