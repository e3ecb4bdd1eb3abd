#include "data/sources/files/file_facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "core/machine.h"
#include "core/random.h"
#include "data/cache/disk_cache.h"
#include "data/provenance.h"
#include "data/sources/layout.h"
#include "data/sources/scan.h"
#include "image/codecs/decode.h"
#include "io/file.h"

namespace resnet {
namespace {

struct KnownFile {
  uint64_t identity = 0;  ///< of its name and version
  FileFacts facts;
};

FileFacts examine_file(const std::string& path) {
  using State = FileFacts::State;
  FileFacts facts;
  try {
    if (!sniff_format(first_bytes_of(path))) return {State::NoImage};
    const std::string bytes = read_image_file(path);
    facts.key = content_key(bytes);
    facts.shape = read_header(bytes).shape;
    facts.state = State::Image;
  } catch (const BadImage&) {
    facts.state = State::Damaged;
  } catch (const IoError&) {
    facts.state = State::Unreadable;
  }
  return facts;
}

}  // namespace

std::string read_image_file(const std::string& path) {
  constexpr int64_t kMaxFileBytes = int64_t{1} << 30;
  const FileReader file(path);
  if (file.size() > kMaxFileBytes)
    throw BadImage(fmt::format("the file is larger than the limit of {}", format_bytes(kMaxFileBytes)));
  return file.read(0, file.size());
}

std::vector<FileFacts> examine_files(const std::vector<std::string>& paths, const std::string& subject) {
  if (paths.empty()) return {};
  const CacheEntry entry("files 3 " + canonical_path(subject));
  const auto known = Unpacker{entry.read()}.take_list<std::vector<KnownFile>>();
  std::vector<KnownFile> files(paths.size());
  std::atomic<bool> learnt = false;
  scan_in_parallel("looking through the files", std::ssize(paths), [&](int64_t i) {
    const std::optional<FileInfo> info = file_info(paths[i]);
    if (!info || info->kind != FileInfo::Kind::File) return;
    const uint64_t identity = info->version ^ hash_name(base_name(paths[i]));
    const auto found = std::ranges::lower_bound(known, identity, {}, &KnownFile::identity);
    if (found != known.end() && found->identity == identity) {
      files[i] = *found;
      return;
    }
    files[i] = {identity, examine_file(paths[i])};
    learnt = true;
  });
  std::vector<FileFacts> facts(files.size());
  std::ranges::transform(files, facts.begin(), &KnownFile::facts);
  if (learnt) {
    std::erase_if(files, [](const KnownFile& file) { return !file.facts.was_read(); });
    std::ranges::sort(files, {}, &KnownFile::identity);
    Packer out;
    out.put_list(files);
    entry.write(std::move(out.bytes));
  }
  return facts;
}

}  // namespace resnet
