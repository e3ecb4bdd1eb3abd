#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.h"

/// Cloud Storage's JSON interface, on gs:// paths. Every call retries what Google documents as transient, is
/// safe from any thread, and throws IoError.
namespace resnet::cloud {

struct Object {
  std::string path;  ///< ends with a slash if it stands for a folder
  int64_t size = 0;
  int64_t generation = 0;
  std::string crc32c;       ///< in base 64
  bool transcoded = false;  ///< stored with a Content-Encoding, so that its ranges cannot be read
};

/// "gs://bucket/name", without dots, doubled slashes or a last slash.
std::string normalized(const std::string& path);

std::optional<Object> find_object(const std::string& path);

/// What begins with `prefix`, which includes the bucket. Unless `recursive`, a folder stands for all below
/// it. With a `limit`, it may stop after so many.
std::vector<Object> list_objects(const std::string& prefix, bool recursive, std::optional<int> limit = {});

/// Fails if that generation has gone. A whole object is checked against its CRC32C.
std::string read_object(const Object& object, int64_t offset, int64_t size);

using ByteRanges = FunctionRef<std::string(int64_t offset, int64_t size)>;
/// A resumable upload, which appears whole or not at all. Nothing, and no change, unless the object has the
/// generation `replaced`; 0 means that there is none.
std::optional<Object> upload_object(const std::string& path, int64_t size, ByteRanges bytes,
                                    int64_t replaced);
std::optional<Object> upload_object(const std::string& path, const std::string& bytes, int64_t replaced);

/// Does nothing if that generation has gone.
void remove_object(const Object& object);

}  // namespace resnet::cloud
