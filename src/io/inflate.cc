#include "io/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "core/error.h"
#include "io/file.h"

namespace resnet {

bool looks_compressed(std::string_view start) {
  if (start.size() < 2) return false;
  const unsigned header = static_cast<uint8_t>(start[0]) << 8 | static_cast<uint8_t>(start[1]);
  return header == 0x1F8B || ((header & 0x8F00) == 0x0800 && header % 31 == 0);
}

void inflate_file(const std::string& path, FunctionRef<void(std::string_view piece)> sink) {
  constexpr int64_t kPiece = 1 << 18;
  constexpr int kEitherHeader = 32;
  const FileReader file(path);
  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string in;
  std::string out(kPiece, '\0');
  int64_t offset = 0;
  for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0 || offset < file.size();) {
    if (status == Z_STREAM_END) inflateReset(&stream);  // gzip files may be joined end to end
    if (stream.avail_in == 0) {
      in = file.read(offset, std::min(kPiece, file.size() - offset));
      offset += std::ssize(in);
      stream.next_in = reinterpret_cast<const Bytef*>(in.data());
      stream.avail_in = in.size();
    }
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) fail("{}: the compressed data is cut short; copy or download it again", path);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("{}: the compressed data is damaged ({}); copy or download it again", path,
           stream.msg != nullptr ? stream.msg : zError(status));
    }
    sink({out.data(), out.size() - stream.avail_out});
  }
}

}  // namespace resnet
