#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// TFRecord framing: a length and its CRC, then the payload and its CRC.
namespace resnet {

inline constexpr int64_t kRecordHeaderBytes = 12;
inline constexpr int64_t kRecordFrameBytes = kRecordHeaderBytes + 4;
inline constexpr int64_t kMaxRecordBytes = int64_t{1} << 30;

/// `payload` as a record. A TFRecord file is such records back to back.
std::string frame_record(std::string_view payload);

/// The payload's length by the header that `bytes` begin with. Nothing if it is short or fails its CRC.
std::optional<uint64_t> record_length(std::string_view bytes);

/// The payload, inside `record`. Nothing unless that is exactly one record and both its CRCs hold.
std::optional<std::string_view> record_payload(std::string_view record);

}  // namespace resnet
