#include "io/output.h"

#include <algorithm>

#include "core/error.h"

namespace resnet {
namespace {

void require_replaceable(const std::string& path, const OutputKind& kind) {
  if (is_folder(path)) fail_usage("{} is a folder; name a file for {}", path, kind.name);
  if (is_pipe_or_device(path)) fail("{}: is a device or a pipe; name an ordinary file", path);
  if (!may_replace(path, kind))
    fail("{}: holds something else than {}, which would be lost; name a new file", path, kind.name);
}

}  // namespace

std::string first_bytes(const FileReader& file, size_t count) {
  return file.read(0, std::min(file.size(), static_cast<int64_t>(count)));
}

std::string last_bytes(const FileReader& file, size_t count) {
  const int64_t size = std::min(file.size(), static_cast<int64_t>(count));
  return file.read(file.size() - size, size);
}

bool may_replace(const std::string& path, const OutputKind& kind) {
  const std::optional<FileInfo> info = file_info(path);
  if (!info) return true;
  return info->kind == FileInfo::Kind::File && (info->size == 0 || kind.is_of_kind(FileReader(path)));
}

void require_output(const std::string& path, const OutputKind& kind) {
  require_replaceable(path, kind);
  require_writable_folder(parent_path(path));
}

OutputFile::OutputFile(const std::string& path, const OutputKind& kind)
    : AtomicWriter(path), path_(path), kind_(kind) {
  require_replaceable(path_, kind_);
}

void OutputFile::commit() {
  require_replaceable(path_, kind_);
  AtomicWriter::commit();
}

void write_output(const std::string& path, const OutputKind& kind, std::string_view bytes) {
  OutputFile file(path, kind);
  file.write(bytes);
  file.commit();
}

}  // namespace resnet
