#include "backends/xla/program_cache.h"

#include <algorithm>

#include "core/environment.h"
#include "core/notice.h"
#include "io/cache.h"
#include "io/file.h"
#include "io/sha256.h"
#include "io/text.h"

namespace resnet::xla {
namespace {

constexpr size_t kProgramsKept = 64;
constexpr size_t kChecksumSize = 64;
constexpr std::string_view kSuffix = ".pjrt";

// Machines that share a home folder may differ in the instructions that they have.
std::string processor_features() {
  const std::string info = is_file("/proc/cpuinfo") ? read_file("/proc/cpuinfo") : "";
  for (std::string_view line : split_lines(info)) {
    if (line.starts_with("flags") || line.starts_with("Features")) return std::string(line);
  }
  return {};
}

std::string cache_key(const Client& client, const std::string& plugin, const Source& source) {
  Sha256 hash;
  const auto add = [&](std::string_view part) { hash.add(sha256(part)); };
  const FileInfo file = file_info(plugin).value_or(FileInfo{});
  add(fmt::format("{} {} {}", canonical_path(plugin), file.size, file.modified_ns));
  add(client.platform_version());
  add(client.device_kind());
  add(client.platform() == "cpu" ? processor_features() : "");
  for (const char* variable : {"XLA_FLAGS", "LIBTPU_INIT_ARGS", "PJRT_NPROC"}) add(environment(variable));
  add(source.options);
  add(source.stablehlo);
  return hash.finish();
}

// A file is a checksum and then the program, because a plugin may crash on damaged code.
Executable load_program(const Client& client, const std::string& path) {
  if (!is_file(path)) return nullptr;
  try {
    const std::string stored = read_file(path);
    const std::string_view program = std::string_view(stored).substr(std::min(kChecksumSize, stored.size()));
    return stored.starts_with(sha256(program)) ? client.deserialize(program) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

void remove_oldest_programs(const std::string& folder) {
  std::vector<std::pair<int64_t, std::string>> files;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    const std::optional<FileInfo> info = file_info(path);
    if (info && name.ends_with(kSuffix)) files.emplace_back(-info->modified_ns, path);
  }
  std::ranges::sort(files);
  for (size_t i = kProgramsKept; i < files.size(); ++i) remove_file(files[i].second);
}

}  // namespace

Executable compile_cached(const Client& client, const std::string& plugin, const Source& source) {
  const auto complain = [](const Error& error) {
    notice("the compiled program is not cached: {}", error.what());
  };
  std::string path;
  try {
    path = join_path(cache_folder(Cache::Programs), cache_key(client, plugin, source) + std::string(kSuffix));
  } catch (const Error& error) {
    complain(error);
    return client.compile(source);
  }
  if (Executable cached = load_program(client, path)) return cached;
  Executable executable = client.compile(source);
  try {
    const std::string program = client.serialize(executable);
    write_file(path, sha256(program) + program);
    remove_oldest_programs(parent_path(path));
  } catch (const Error& error) {
    complain(error);
  }
  return executable;
}

}  // namespace resnet::xla
