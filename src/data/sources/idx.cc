#include <algorithm>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/memory_split.h"
#include "data/sources/readers.h"
#include "io/file.h"
#include "io/inflate.h"
#include "io/sha256.h"
#include "io/text.h"

namespace resnet {
namespace {

// A header is 00 00, the element type, the rank, and then each axis's size, big-endian.
constexpr size_t kMagicBytes = 4;
constexpr size_t kSizeBytes = 4;
constexpr char kUnsignedByteType = 8;
constexpr int kLabelsRank = 1;
constexpr int kImagesRank = 3;

/// An IDX file of bytes, taken in piece by piece so that its header is checked before its bulk is held.
class IdxArray {
 public:
  IdxArray(std::string path, int rank) : path_(std::move(path)), rank_(rank) {
    const FileReader file(path_);
    if (file.size() == 0) fail("{}: is empty; copy or download it again", path_);
    if (looks_compressed(file.read(0, std::min<int64_t>(file.size(), 2)))) {
      inflate_file(path_, [&](std::string_view piece) { append(piece); });
    } else {
      constexpr int64_t kPiece = 1 << 20;
      for (int64_t at = 0; at < file.size(); at += kPiece)
        append(file.read(at, std::min(kPiece, file.size() - at)));
    }
    if (sizes.empty() || bytes.size() < total_)
      fail("{}: is cut short, at {} of the {} bytes that its header promises; copy or download it again",
           path_, bytes.size(), std::max(total_, header_bytes()));
  }

  size_t header_bytes() const { return kMagicBytes + kSizeBytes * rank_; }

  std::vector<int64_t> sizes;
  std::string bytes;  ///< the header's too

 private:
  void append(std::string_view piece) {
    bytes += piece;
    if (sizes.empty() && bytes.size() >= header_bytes()) read_sizes();
    if (!sizes.empty() && bytes.size() > total_)
      fail("{}: is longer than the {} bytes that its header promises; copy or download it again", path_,
           total_);
  }

  void read_sizes() {
    if (bytes.substr(0, kMagicBytes) != std::string{0, 0, kUnsignedByteType, static_cast<char>(rank_)}) {
      fail("{}: is no IDX file of {}, which begins 00 00 08 0{}; check that the files have the right names",
           path_, rank_ == kLabelsRank ? "labels" : "8-bit images", rank_);
    }
    double values = 1;
    for (int axis = 0; axis < rank_; ++axis) {
      int64_t size = 0;
      for (const uint8_t byte : bytes.substr(kMagicBytes + kSizeBytes * axis, kSizeBytes))
        size = size << 8 | byte;
      sizes.push_back(size);
      values *= static_cast<double>(size);
    }
    if (values == 0) fail("{}: is empty by its header; copy or download it again", path_);
    const bool images_too_large =
        rank_ == kImagesRank && values / static_cast<double>(sizes[0]) > kMaxImagePixels;
    if (images_too_large || values > static_cast<double>(available_memory()))
      fail(
          "{}: its header promises {:.0f} bytes, more than there is memory for; if it is damaged, copy or "
          "download it again",
          path_, values);
    total_ = header_bytes() + static_cast<size_t>(values);
    bytes.reserve(total_);
  }

  std::string path_;
  int rank_;
  size_t total_ = 0;
};

struct IdxPaths {
  std::vector<std::string> images, labels;
  bool empty() const { return images.empty() && labels.empty(); }
};

/// Names vary: train-images-idx3-ubyte.gz, t10k-labels.idx1-ubyte, emnist-digits-test-images-idx3-ubyte.
void find_idx_files(const Folder& folder, IdxPaths& train, IdxPaths& test) {
  for (const std::string& name : folder.other_files) {
    const std::string lower = lower_ascii(name);
    const auto has = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
    if (!lower.ends_with("ubyte") && !lower.ends_with("ubyte.gz")) continue;
    const std::string path = folder.below(name);
    const bool also_unpacked = lower.ends_with(".gz") && is_file(path.substr(0, path.rfind('.')));
    if (also_unpacked || !is_file(path) || !(has("train") || has("t10k") || has("test"))) continue;
    IdxPaths& split = has("train") ? train : test;
    (has("label") ? split.labels : split.images).push_back(path);
  }
}

std::string only_file(const std::vector<std::string>& paths, const std::string& folder,
                      const std::string& usual_name) {
  if (paths.empty())
    fail("{}: is missing, plain or as .gz; copy or download it", join_path(folder, usual_name));
  if (paths.size() > 1)
    fail("{}: holds several IDX sets ({}); give each a folder of its own", folder, quote_some(paths));
  return paths[0];
}

/// IDX files hold no class names, but Fashion-MNIST's two sets of labels are known by their digests.
bool are_fashion_mnist_labels(std::string_view labels) {
  const std::string digest = sha256(labels);
  return digest.starts_with("657fbd221bfc9f41") || digest.starts_with("3d0e6c6ea990b53b");
}

struct IdxSplit {
  ImageBlock block;
  std::string labels_path;
  bool is_fashion_mnist = false;
};

IdxSplit read_idx_split(const IdxPaths& paths, const std::string& folder, const std::string& prefix) {
  const std::string images_path = only_file(paths.images, folder, prefix + "-images-idx3-ubyte");
  const std::string labels_path = only_file(paths.labels, folder, prefix + "-labels-idx1-ubyte");
  const IdxArray labels(labels_path, kLabelsRank);
  IdxArray images(images_path, kImagesRank);
  if (images.sizes[0] != labels.sizes[0])
    fail("{}: has {} labels, but {} has {} images; check that they belong together", labels_path,
         labels.sizes[0], images_path, images.sizes[0]);
  const ImageShape shape = {static_cast<int>(images.sizes[1]), static_cast<int>(images.sizes[2]), 1};
  ImageBlock block = {.path = images_path,
                      .shape = shape,
                      .first_offset = static_cast<int64_t>(images.header_bytes()),
                      .stride = shape.values()};
  block.bytes = std::make_shared<std::string>(std::move(images.bytes));
  const std::string_view values = std::string_view(labels.bytes).substr(labels.header_bytes());
  for (const uint8_t label : values) block.labels.push_back(label);
  return {std::move(block), labels_path, are_fashion_mnist_labels(values)};
}

std::vector<std::string> idx_classes(const DataRequest& request, const std::vector<IdxSplit>& splits) {
  if (auto file = find_labels_file(request.options, request.options.data_dir)) return file->names;
  if (std::ranges::any_of(splits, &IdxSplit::is_fashion_mnist))
    return {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
            "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};
  const int64_t classes = request.for_evaluation() ? std::ssize(*request.model_classes)
                                                   : std::ranges::max(splits[0].block.labels) + 1;
  return numbered_classes(request.options.config.num_label_classes.value_or(classes));
}

void require_labels_below(const IdxSplit& split, int64_t classes) {
  const std::vector<int32_t>& labels = split.block.labels;
  const auto stray = std::ranges::find_if(labels, [&](int32_t label) { return label >= classes; });
  if (stray == labels.end()) return;
  fail(
      "{}: image {} has the label {}, but the classes run from 0 to {}; check that the files belong "
      "together, or copy them again",
      split.labels_path, stray - labels.begin(), *stray, classes - 1);
}

/// With no names to go by, one damaged byte would silently make hundreds of empty classes.
void refuse_stray_label(const IdxSplit& split) {
  const std::set<int32_t> used(split.block.labels.begin(), split.block.labels.end());
  const int32_t highest = *used.rbegin();
  constexpr int64_t kAlwaysPlausible = 20;
  const bool over_half_are_used = highest < 2 * std::ssize(used);
  if (highest < kAlwaysPlausible || over_half_are_used) return;
  fail(
      "{}: has the label {} but only {} different ones; copy it again, or give --num_label_classes if that "
      "is right",
      split.labels_path, highest, used.size());
}

}  // namespace

std::optional<Contents> open_idx(const DataRequest& request) {
  const std::string& folder = request.options.data_dir;
  IdxPaths train, test;
  find_idx_files(request.folder(), train, test);
  if (train.empty() && test.empty())
    find_idx_files(request.inventory->at(join_path(folder, "raw")), train, test);  // torchvision's
  if (train.empty() && test.empty()) return std::nullopt;
  std::vector<IdxSplit> splits;
  if (!request.for_evaluation()) splits.push_back(read_idx_split(train, folder, "train"));
  splits.push_back(read_idx_split(test, folder, "t10k"));
  const ImageBlock& first = splits.front().block;
  const ImageBlock& last = splits.back().block;
  if (first.shape != last.shape) {
    fail("{}: has images of {}x{}, but those of {} are {}x{}; check that they belong together", last.path,
         last.shape.width, last.shape.height, first.path, first.shape.width, first.shape.height);
  }
  Dataset dataset = {.kind = splits[0].is_fashion_mnist ? "Fashion-MNIST" : "IDX files",
                     .class_names = idx_classes(request, splits),
                     .image_shape = first.shape};
  for (const IdxSplit& split : splits) require_labels_below(split, std::ssize(dataset.class_names));
  if (!request.for_evaluation()) {
    if (!request.options.config.num_label_classes && are_numbered(dataset.class_names))
      refuse_stray_label(splits[0]);
    dataset.train = memory_split({first});
  }
  dataset.validation = memory_split({last});
  notice("{}: {}: {}validation from {}", folder, dataset.kind,
         request.for_evaluation() ? "" : fmt::format("train from {}, ", base_name(first.path)),
         base_name(last.path));
  dataset.is_benchmark = true;
  return Contents{.dataset = std::move(dataset), .origin = folder, .validates_on_test = true};
}

}  // namespace resnet
