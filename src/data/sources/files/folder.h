#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Looking at folders, before anything is known of what they mean.
namespace resnet {

/// One level of a folder, by names.
struct Folder {
  std::string path;
  /// Those that are neither clutter nor our own output.
  std::vector<std::string> subfolders;
  /// Of those, the ones with an image at some depth.
  std::vector<std::string> image_folders;
  std::vector<std::string> other_files;  ///< neither images nor clutter
  int64_t images = 0;

  std::string below(const std::string& name) const;
};
Folder scan_folder(const std::string& path);

/// `Folder::subfolders` alone.
std::vector<std::string> data_subfolders(const std::string& folder);

/// Adds every file at any depth below `folder`, through links, and counts the clutter.
void collect_files(const std::string& folder, std::vector<std::string>& files, int64_t& passed_over);

/// Whether a name says only that its folder holds images, as "images_part_1" does, and not of what.
bool is_generic_name(std::string_view name);

}  // namespace resnet
