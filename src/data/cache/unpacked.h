#pragma once

#include <string>

/// Unpacked copies in the cache. Each is made once for each version of its archive, appears whole or not at
/// all, and replaces the copies of other versions that are not in use. Safe from several threads and
/// processes. Both throw Error as `unpack_archive` does, and then leave nothing behind.
namespace resnet {

/// The folder that holds the archive's files.
std::string unpacked_folder(const std::string& archive);

/// The file that holds the bytes of the compressed file `path`.
std::string decompressed_file(const std::string& path);

}  // namespace resnet
