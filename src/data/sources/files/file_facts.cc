#include "data/sources/files/file_facts.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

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

void examine_files(ImageFiles& files, const std::string& subject) {
  if (files.empty()) return;
  const CacheEntry entry("files 3 " + canonical_path(subject));
  const auto known = Unpacker{entry.read()}.take_list<std::vector<KnownFile>>();
  // Usually each file is in the place that it had, and none need be looked up.
  std::vector<KnownFile> sorted;
  std::once_flag sorting;
  const auto look_up = [&](size_t place, uint64_t identity) -> const KnownFile* {
    if (place < known.size() && known[place].identity == identity) return &known[place];
    std::call_once(sorting, [&] { std::ranges::sort(sorted = known, {}, &KnownFile::identity); });
    const auto found = std::ranges::lower_bound(sorted, identity, {}, &KnownFile::identity);
    return found != sorted.end() && found->identity == identity ? &*found : nullptr;
  };
  std::vector<KnownFile> seen(files.size());
  std::atomic<bool> learnt = false;
  scan_in_parallel("looking through the files", std::ssize(files), [&](int64_t i) {
    const std::string& path = files[i].path;
    const std::optional<FileInfo> info = file_info(path);
    if (!info || info->kind != FileInfo::Kind::File) return;
    const uint64_t identity = info->version ^ hash_name(base_name(path));
    const KnownFile* found = look_up(i, identity);
    files[i].facts = found != nullptr ? found->facts : examine_file(path);
    if (files[i].facts.was_read()) seen[i] = {identity, files[i].facts};
    if (found == nullptr) learnt = true;
  });
  if (!learnt) return;
  Packer out;
  out.put_list(seen);
  entry.write(std::move(out.bytes));
}

}  // namespace resnet
