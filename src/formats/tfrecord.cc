#include "formats/tfrecord.h"

#include <cstring>

#include "io/crc32c.h"

namespace resnet {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class Number>
void append_number(std::string& out, Number number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Whether the first `size` of `bytes` are followed by their masked CRC.
bool crc_follows(std::string_view bytes, size_t size) {
  uint32_t stored = 0;
  std::memcpy(&stored, bytes.data() + size, sizeof stored);
  return stored == mask_crc(crc32c(bytes.substr(0, size)));
}

}  // namespace

std::string frame_record(std::string_view payload) {
  std::string record;
  record.reserve(payload.size() + kRecordFrameBytes);
  append_number(record, uint64_t{payload.size()});
  append_number(record, mask_crc(crc32c(record)));
  record += payload;
  append_number(record, mask_crc(crc32c(payload)));
  return record;
}

std::optional<uint64_t> record_length(std::string_view bytes) {
  uint64_t length = 0;
  if (std::ssize(bytes) < kRecordHeaderBytes || !crc_follows(bytes, sizeof length)) return std::nullopt;
  std::memcpy(&length, bytes.data(), sizeof length);
  return length;
}

std::optional<std::string_view> record_payload(std::string_view record) {
  if (std::ssize(record) < kRecordFrameBytes) return std::nullopt;
  const size_t length = record.size() - kRecordFrameBytes;
  if (record_length(record) != length) return std::nullopt;
  record.remove_prefix(kRecordHeaderBytes);
  if (!crc_follows(record, length)) return std::nullopt;
  return record.substr(0, length);
}

}  // namespace resnet
