#include "data/sources/other_formats.h"

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "formats/archive.h"
#include "image/codecs/decode.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

struct OtherFormat {
  std::string_view name;
  std::string_view extensions;
  /// How a person gets at the images and labels in Python.
  std::string_view loader;
};

constexpr OtherFormat kOtherFormats[] = {
    {"a Parquet file", "parquet,parq", "datasets.load_dataset(FOLDER)"},
    {"an Arrow file", "arrow,feather", "datasets.load_from_disk(FOLDER)"},
    {"a Python pickle", "pkl,pickle,p", "pickle.load(), if you trust it,"},
    {"a PyTorch pickle", "pt,pth", "torch.load()"},
    {"a NumPy file", "npz,npy", "numpy.load()"},
    {"an HDF5 file", "h5,hdf5", "h5py.File()"},
    {"a MATLAB file", "mat", "scipy.io.loadmat()"},
    {"an LMDB database", "mdb,lmdb", "lmdb.open()"},
    {"a RecordIO file", "rec", "mxnet.recordio.MXRecordIO()"},
    {"an ArrayRecord file", "array_record,arrayrecord",
     "tfds.builder_from_directory(FOLDER).as_data_source()"}};

const OtherFormat* other_format_of(std::string_view name) {
  std::string extension = extension_of(name);
  extension = extension.substr(0, extension.find('-'));  // as in .array_record-00000-of-00001
  for (const OtherFormat& format : kOtherFormats) {
    if (std::ranges::count(split_list(format.extensions), extension) > 0) return &format;
  }
  return nullptr;
}

/// For a file of one of those formats.
std::string conversion_advice(const std::string& path) {
  const OtherFormat* format = other_format_of(path);
  return fmt::format(
      "{}: is {}, which resnet does not read. Convert it to class folders: open it in Python with {} and "
      "save "
      "each image as SPLIT/CLASS/NUMBER.png. docs/data.md shows how, under \"Other formats\"",
      path, format->name, format->loader);
}

bool begins_like_image(const std::string& path) {
  try {
    return sniff_format(first_bytes_of(path)).has_value();
  } catch (const IoError&) {
    return false;
  }
}

/// What lies near the top of a folder. It stops looking once it has seen images.
class Survey {
 public:
  explicit Survey(const std::string& folder) { visit(folder, 0); }

  bool found_images() const { return images_ >= kEnoughImages || folders_with_images_.size() > 1; }

  std::vector<std::string> other_formats, archives;
  std::set<std::string> shard_folders;
  bool has_list = false;

 private:
  static constexpr int64_t kEnoughImages = 10;
  static constexpr int64_t kMaxNames = 10'000;
  static constexpr int kMaxDepth = 6;

  void visit(const std::string& folder, int depth) {
    std::vector<std::string> names;
    try {
      names = list_folder(folder);
    } catch (const IoError&) {
      return;  // the reader that needs this folder reports it
    }
    for (const std::string& name : names) {
      if (found_images() || ++names_seen_ > kMaxNames) return;
      if (is_clutter(name)) continue;
      const std::string path = join_path(folder, name);
      if (!is_folder(path)) {
        add_file(folder, path);
      } else if (depth < kMaxDepth) {
        visit(path, depth + 1);
      }
    }
  }

  void add_file(const std::string& folder, const std::string& path) {
    const std::string extension = extension_of(path);
    if (has_image_extension(path) || (extension.empty() && begins_like_image(path))) {
      ++images_;
      folders_with_images_.insert(folder);
    }
    if (has_other_format(path)) other_formats.push_back(path);
    if (has_archive_extension(path) || extension == "rar") archives.push_back(path);
    if (extension.starts_with("tfrec")) shard_folders.insert(folder);
    if (extension == "csv" || extension == "tsv") has_list = true;
  }

  int64_t names_seen_ = 0;
  int64_t images_ = 0;
  std::set<std::string> folders_with_images_;
};

bool is_named_like_data(const std::string& path) {
  const std::string name = base_name(path);
  return split_in_name(name) || lower_ascii(name).find("image") != std::string::npos;
}

}  // namespace

bool has_other_format(std::string_view name) { return other_format_of(name) != nullptr; }

void refuse_other_format(const std::string& path) {
  if (has_other_format(path)) throw Error(conversion_advice(path));
}

bool holds_image_files(const std::string& folder) { return Survey(folder).found_images(); }

void refuse_packed_folder(const std::string& folder) {
  Survey survey(folder);
  if (survey.found_images()) return;
  if (survey.has_list) {
    // A list may name images that lie elsewhere, and have anything beside it.
    survey.shard_folders.clear();
    std::erase_if(survey.other_formats, std::not_fn(is_named_like_data));
    std::erase_if(survey.archives, std::not_fn(is_named_like_data));
  }
  const std::string_view about_list =
      survey.has_list ? ". If the list beside it names images that lie elsewhere, give that as --data_dir"
                      : "";
  if (!survey.shard_folders.empty())
    fail(
        "{}: holds TFRecord shards in {}; give one such folder as --data_dir, or name the files with "
        "--train_data_path",
        folder, quote_some({survey.shard_folders.begin(), survey.shard_folders.end()}));
  if (!survey.other_formats.empty()) fail("{}{}", conversion_advice(survey.other_formats[0]), about_list);
  if (!survey.archives.empty())
    fail(
        "{}: holds no images but those in the archives {}. If one holds all the data, give it as --data_dir; "
        "otherwise unpack each into a folder of its own name, as with `unzip train.zip -d train`{}",
        folder, quote_some(survey.archives), about_list);
}

}  // namespace resnet
