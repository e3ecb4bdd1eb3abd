#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/memory_split.h"
#include "data/sources/readers.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr ImageShape kCifarShape = {32, 32, 3};
constexpr int kCifarPlane = 32 * 32;

struct CifarLayout {
  std::string name, download_name, folder;
  std::vector<std::string> train_files;
  std::string test_file, names_file;
  int label_bytes;  ///< the last of which is the one used
  int classes;
};

std::vector<CifarLayout> cifar_layouts() {
  return {{.name = "CIFAR-10",
           .download_name = "cifar10",
           .folder = "cifar-10-batches-bin",
           .train_files = {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin", "data_batch_4.bin",
                           "data_batch_5.bin"},
           .test_file = "test_batch.bin",
           .names_file = "batches.meta.txt",
           .label_bytes = 1,
           .classes = 10},
          {.name = "CIFAR-100",
           .download_name = "cifar100",
           .folder = "cifar-100-binary",
           .train_files = {"train.bin"},
           .test_file = "test.bin",
           .names_file = "fine_label_names.txt",
           .label_bytes = 2,
           .classes = 100}};
}

void interleave_planes(char* image) {
  char planes[3 * kCifarPlane];
  std::memcpy(planes, image, sizeof planes);
  for (int i = 0; i < kCifarPlane; ++i) {
    image[3 * i] = planes[i];
    image[3 * i + 1] = planes[kCifarPlane + i];
    image[3 * i + 2] = planes[2 * kCifarPlane + i];
  }
}

ImageBlock read_cifar_file(const std::string& path, const CifarLayout& layout) {
  const std::string way_out =
      fmt::format("`resnet download {} --data_dir DIR` fetches a whole copy", layout.download_name);
  if (!is_file(path)) fail("{}: is missing from this {} folder; {}", path, layout.name, way_out);
  ImageBlock block = {.path = path,
                      .shape = kCifarShape,
                      .bytes = std::make_shared<std::string>(read_file(path, available_memory())),
                      .first_offset = layout.label_bytes,
                      .stride = layout.label_bytes + kCifarShape.values()};
  std::string& bytes = *block.bytes;
  if (bytes.empty()) fail("{}: is empty; {}", path, way_out);
  if (bytes.size() % block.stride != 0) {
    fail("{}: is cut short or no {} file, since its {} bytes are no multiple of a record's {}; {}", path,
         layout.name, bytes.size(), block.stride, way_out);
  }
  for (size_t at = block.first_offset; at < bytes.size(); at += block.stride) {
    const int label = static_cast<uint8_t>(bytes[at - 1]);
    if (label >= layout.classes) {
      fail("{}: image {} has the label {}, but {}'s run from 0 to {}; {}", path, block.labels.size(), label,
           layout.name, layout.classes - 1, way_out);
    }
    block.labels.push_back(label);
    interleave_planes(&bytes[at]);
  }
  return block;
}

/// A file cut between two records shows only beside a whole one. Smaller sets in this format are welcome.
void refuse_short_batches(const std::vector<ImageBlock>& blocks) {
  constexpr size_t kFullBatch = 10'000;
  const auto count = [](const ImageBlock& block) { return block.labels.size(); };
  if (std::ranges::count(blocks, kFullBatch, count) == 0) return;
  for (const ImageBlock& block : blocks) {
    if (count(block) < kFullBatch)
      fail("{}: is cut short, at {} images beside another file's {}; copy or download it again", block.path,
           count(block), kFullBatch);
  }
}

std::vector<std::string> cifar_classes(const DataOptions& options, const std::string& folder,
                                       const CifarLayout& layout) {
  const std::string named = options.config.labels_file.value_or("");
  const std::string path = named.empty() ? join_path(folder, layout.names_file) : named;
  if (named.empty() && !is_file(path)) return numbered_classes(layout.classes);
  std::vector<std::string> names = read_labels_file(path).names;
  if (std::ssize(names) != layout.classes)
    fail("{}: names {} classes, but {} has {}; correct or remove it", path, names.size(), layout.name,
         layout.classes);
  return names;
}

Contents read_cifar(const DataRequest& request, const std::string& folder, const CifarLayout& layout) {
  std::vector<ImageBlock> blocks;
  if (!request.for_evaluation()) {
    for (const std::string& name : layout.train_files)
      blocks.push_back(read_cifar_file(join_path(folder, name), layout));
  }
  blocks.push_back(read_cifar_file(join_path(folder, layout.test_file), layout));
  refuse_short_batches(blocks);
  DataSplit validation = memory_split({blocks.back()});
  blocks.pop_back();
  notice("{}: {} binaries: train from {}, validation from {}", folder, layout.name,
         layout.train_files.size() == 1 ? layout.train_files[0] : "data_batch_*.bin", layout.test_file);
  return {.dataset = {.kind = layout.name,
                      .train = memory_split(std::move(blocks)),
                      .validation = std::move(validation),
                      .class_names = cifar_classes(request.options, folder, layout),
                      .image_shape = kCifarShape,
                      .is_benchmark = true},
          .origin = folder,
          .validates_on_test = true};
}

bool holds_cifar_pickles(const std::string& folder) {
  const auto has_file = [&](const char* name) { return is_file(join_path(folder, name)); };
  const auto has_folder = [&](const char* name) { return is_folder(join_path(folder, name)); };
  return has_folder("cifar-10-batches-py") || has_folder("cifar-100-python") || has_file("data_batch_1") ||
         (has_file("meta") && has_file("train") && has_file("test"));
}

}  // namespace

std::optional<Contents> open_cifar(const DataRequest& request) {
  const std::string& root = request.options.data_dir;
  struct Candidate {
    std::string folder;
    CifarLayout layout;
  };
  std::vector<Candidate> found;
  for (const CifarLayout& layout : cifar_layouts()) {
    for (const std::string& folder : {root, join_path(root, layout.folder)}) {
      const auto present = [&](const std::string& name) { return is_file(join_path(folder, name)); };
      if (present(layout.test_file) || std::ranges::any_of(layout.train_files, present))
        found.push_back({folder, layout});
    }
  }
  if (found.size() > 1 && found[0].folder != root)
    fail("{}: holds both {} and {}; give one of them as --data_dir", root, found[0].folder, found[1].folder);
  if (!found.empty()) return read_cifar(request, found[0].folder, found[0].layout);
  if (holds_cifar_pickles(root))
    fail(
        "{}: holds CIFAR's Python version, whose pickles resnet does not read; `resnet download cifar10` or "
        "`cifar100` fetches the binary one. To convert pickles of your own to class folders, see \"Other "
        "formats\" in docs/data.md",
        root);
  return std::nullopt;
}

}  // namespace resnet
