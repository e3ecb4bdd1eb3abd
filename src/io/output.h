#pragma once

#include <string>
#include <string_view>

#include "io/file.h"

/// Files that we write where a user has said. None replaces a file of another kind.
namespace resnet {

struct OutputKind {
  std::string_view name;  ///< in a sentence, such as "a report"
  bool (*is_of_kind)(const FileReader& file);
};

/// For `OutputKind::is_of_kind`. Both give fewer bytes if the file is shorter.
std::string first_bytes(const FileReader& file, size_t count);
std::string last_bytes(const FileReader& file, size_t count);

/// Whether writing there would lose nothing but an earlier output of the kind.
bool may_replace(const std::string& path, const OutputKind& kind);

/// Makes the file's folder, and throws unless `OutputFile` could write it. Call it before the work.
void require_output(const std::string& path, const OutputKind& kind);

/// An `AtomicWriter` that throws, at its start and again at its end, unless it `may_replace` what is there.
class OutputFile : private AtomicWriter {
 public:
  OutputFile(const std::string& path, const OutputKind& kind);

  using AtomicWriter::write;
  void commit();

 private:
  std::string path_;
  OutputKind kind_;
};

/// One `OutputFile` from start to end.
void write_output(const std::string& path, const OutputKind& kind, std::string_view bytes);

}  // namespace resnet
