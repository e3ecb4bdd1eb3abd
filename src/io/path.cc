#include <filesystem>

#include "io/descriptor.h"
#include "io/file.h"
#include "io/google/storage.h"

namespace resnet {
namespace {

std::string_view without_trailing_slashes(std::string_view path) {
  while (path.size() > 1 && path.back() == '/') path.remove_suffix(1);
  return path;
}

}  // namespace

std::string join_path(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/') || is_remote(name)) return std::string(name);
  folder = without_trailing_slashes(folder);
  return std::string(folder).append(folder == "/" ? "" : "/").append(name);
}

std::string base_name(std::string_view path) {
  path = without_trailing_slashes(path);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string parent_path(std::string_view path) {
  path = without_trailing_slashes(path);
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  if (is_remote(path) && slash < kRemotePrefix.size()) return std::string(path);
  return std::string(without_trailing_slashes(path.substr(0, slash + 1)));
}

std::string canonical_path(const std::string& path) {
  if (is_remote(path)) return cloud::normalized(path);
  std::error_code code;
  std::filesystem::path result = std::filesystem::absolute(path, code);
  if (!code) result = std::filesystem::weakly_canonical(result, code);
  if (code) fail_io(path, "resolve", code.value());
  return std::string(without_trailing_slashes(result.native()));
}

}  // namespace resnet
