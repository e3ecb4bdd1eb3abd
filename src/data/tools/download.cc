#include "data/tools/download.h"

#include <algorithm>
#include <map>
#include <vector>

#include "core/error.h"
#include "data/sources/layout.h"
#include "formats/archive.h"
#include "io/file.h"
#include "io/http.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "io/text.h"

namespace resnet {
namespace {

/// No public file here unpacks to more.
constexpr int64_t kMaxUnpackedBytes = 200 << 20;

struct PublicFile {
  std::string name;
  int64_t bytes;
  std::string sha256;
  /// Of what it unpacks to, where known: mirrors such as Debian's pack the same data anew.
  std::string content_sha256;
};

struct PublicSet {
  std::string address;
  std::vector<PublicFile> files;
  /// For an archive: the folder to unpack it to, and the files to take from it.
  std::string folder;
  std::vector<std::string> members;
};

PublicSet public_set(const std::string& name) {
  std::string key = lower_ascii(name);
  std::erase_if(key, [](char c) { return c == '-' || c == '_'; });
  const std::string toronto = "https://www.cs.toronto.edu/~kriz";
  if (key == "cifar10") {
    return {toronto,
            {{"cifar-10-binary.tar.gz", 170'052'171,
              "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
              "9a5bcfec531a52ec23c8b757ae038db2a9db1b0c869b7da8543f4cd0cfb14034"}},
            "cifar-10-batches-bin",
            {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
             "data_batch_5.bin", "test_batch.bin", "batches.meta.txt"}};
  }
  if (key == "cifar100") {
    return {toronto,
            {{"cifar-100-binary.tar.gz", 168'513'733,
              "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"}},
            "cifar-100-binary",
            {"train.bin", "test.bin", "fine_label_names.txt", "coarse_label_names.txt"}};
  }
  if (key != "fashionmnist")
    fail_usage("there is no data set '{}' to download; use cifar10, cifar100 or fashion-mnist", name);
  return {"https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion",
          {{"train-images-idx3-ubyte.gz", 26'421'880,
            "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888"},
           {"train-labels-idx1-ubyte.gz", 29'515,
            "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9"},
           {"t10k-images-idx3-ubyte.gz", 4'422'102,
            "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b"},
           {"t10k-labels-idx1-ubyte.gz", 5'148,
            "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34"}}};
}

/// Hands over the wanted files by their base names alone, so the archive has no say in where anything goes.
void read_members(const std::string& path, const PublicSet& set,
                  FunctionRef<void(const std::string& name, std::string_view bytes)> take) {
  const FileReader file(path);
  ArchiveReader reader(file);
  while (const std::optional<ArchiveEntry> entry = reader.next()) {
    const std::string name = base_name(entry->name);
    if (std::ranges::count(set.members, name) > 0) take(name, reader.read_all(kMaxUnpackedBytes));
  }
}

/// Of an archive, this is the digest of its .bin files' digests in the order of their names.
std::string content_digest(const std::string& path, const PublicSet& set) {
  Sha256 hash;
  if (set.members.empty()) {
    int64_t size = 0;
    inflate_file(path, [&](std::string_view piece) {
      size += std::ssize(piece);
      if (size > kMaxUnpackedBytes) fail("{}: unpacks to too much", path);
      hash.add(piece);
    });
    return hash.finish();
  }
  std::map<std::string, std::string> digests;
  read_members(path, set, [&](const std::string& name, std::string_view bytes) {
    if (extension_of(name) == "bin") digests[name] = sha256(bytes);
  });
  for (const auto& [name, digest] : digests) hash.add(digest);
  return hash.finish();
}

bool has_known_content(const std::string& path, const PublicSet& set, const PublicFile& file) {
  try {
    return !file.content_sha256.empty() && content_digest(path, set) == file.content_sha256;
  } catch (const IoError&) {
    throw;
  } catch (const Error&) {
    return false;  // it does not even unpack
  }
}

std::string address_of(const PublicSet& set, const PublicFile& file, const std::string& mirror) {
  if (mirror.empty()) return join_path(set.address, file.name);
  if (!mirror.starts_with("http://") && !mirror.starts_with("https://"))
    fail_usage("--url must begin with http:// or https://");
  const std::string extension = extension_of(mirror.substr(0, mirror.find('?')));
  const bool names_archive = !set.members.empty() && (extension == "gz" || extension == "tgz");
  return names_archive ? mirror : join_path(mirror, file.name);
}

}  // namespace

void download_dataset(const std::string& name, const std::string& folder, const std::string& mirror,
                      const Progress& progress) {
  const PublicSet set = public_set(name);
  int64_t total = 0;
  for (const PublicFile& file : set.files) total += file.bytes;
  int64_t earlier = 0;
  for (const PublicFile& file : set.files) {
    const std::string path = join_path(folder, file.name);
    const DownloadOptions options = {
        .sha256 = file.sha256,
        .progress =
            [&](int64_t done, int64_t) {
              if (done > kMaxUnpackedBytes)
                fail("{}: is growing far past the {} bytes expected; check --url", path, file.bytes);
              if (progress) progress(earlier + done, total);
            },
        .vouch = [&](const std::string& fetched) { return has_known_content(fetched, set, file); }};
    if (!file_info(path)) {
      download_file({address_of(set, file, mirror)}, path, options);
    } else if (!options.accept(path)) {
      fail("{}: is there already, but fails {}'s checksum; remove it, or use another --data_dir", path, name);
    }
    earlier += file.bytes;
  }
  if (set.members.empty()) return;
  const std::string target = join_path(folder, set.folder);
  make_folders(target);
  read_members(join_path(folder, set.files[0].name), set,
               [&](const std::string& member, std::string_view bytes) {
                 write_file(join_path(target, member), bytes);
               });
}

}  // namespace resnet
