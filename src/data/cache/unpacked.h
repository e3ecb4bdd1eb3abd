#pragma once

#include <string>

/// Unpacked copies in the cache. Each is made once for each version of its archive, appears whole or not at
/// all, and replaces the copy of the version before. Safe from several threads and processes.
/// Both throw Error as `unpack_archive` does, and then leave nothing behind.
namespace resnet {

/// The folder that holds the archive's files.
std::string unpacked_folder(const std::string& archive);

/// The file that holds the bytes of the compressed file `path`.
std::string decompressed_file(const std::string& path);

}  // namespace resnet
