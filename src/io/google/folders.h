#pragma once

#include "io/file.h"
#include "io/google/storage.h"

/// Cloud Storage seen as files and folders, for io/file.cc. A folder exists while an object lies below it.
namespace resnet::cloud {

/// What a listing showed of a file is believed for a few seconds, which saves a walk most of its requests.
std::optional<FileInfo> remote_file_info(const std::string& path);
FolderEntries list_remote_entries(const std::string& folder);
std::vector<std::string> list_remote_subfolders(const std::string& folder);
std::vector<std::string> match_remote_paths(const std::string& pattern);
/// Call it after changing any object.
void forget_listings();

/// Fetches ahead of reads that follow each other, in growing pieces.
FileReader::Ranges ranges_of(const Object& object);

}  // namespace resnet::cloud
