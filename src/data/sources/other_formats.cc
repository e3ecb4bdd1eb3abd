#include "data/sources/other_formats.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "formats/archive.h"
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
      "save each image as SPLIT/CLASS/NUMBER.png. docs/data.md shows how, under \"Other formats\"",
      path, format->name, format->loader);
}

bool is_named_like_data(const std::string& path) {
  const std::string name = base_name(path);
  return split_in_name(name) || lower_ascii(name).find("image") != std::string::npos;
}

}  // namespace

bool has_other_format(std::string_view name) { return other_format_of(name) != nullptr; }

void refuse_other_format(const std::string& path) {
  if (has_other_format(path)) throw Error(conversion_advice(path));
}

bool holds_image_files(const Folder& folder) {
  constexpr size_t kEnoughImages = 10;
  const Folders inner = folder.image_folders();
  if (folder.images.size() >= kEnoughImages || inner.size() + !folder.images.empty() > 1) return true;
  return !inner.empty() && holds_image_files(*inner[0]);
}

void refuse_packed_folder(const Folder& folder) {
  if (holds_image_files(folder)) return;
  const std::vector<std::string> files = folder.all_files();
  // A list may name images that lie elsewhere, and have anything beside it.
  const bool has_list = std::ranges::any_of(
      files, [](const std::string& path) { return is_among(extension_of(path), "csv tsv"); });
  const std::string_view about_list =
      has_list ? ". If the list beside it names images that lie elsewhere, give that as --data_dir" : "";
  std::vector<std::string> archives;
  for (const std::string& path : files) {
    if (has_list && !is_named_like_data(path)) continue;
    if (extension_of(path).starts_with("tfrec") && !has_list)
      fail(
          "{}: holds TFRecord shards in '{}'; give one such folder as --data_dir, or name the files with "
          "--train_data_path",
          folder.path, parent_path(path));
    if (has_other_format(path)) fail("{}{}", conversion_advice(path), about_list);
    if (has_archive_extension(path) || extension_of(path) == "rar") archives.push_back(path);
  }
  if (!archives.empty())
    fail(
        "{}: holds no images but those in the archives {}. If one holds all the data, give it as --data_dir; "
        "otherwise unpack each into a folder of its own name, as with `unzip train.zip -d train`{}",
        folder.path, quote_some(archives), about_list);
}

}  // namespace resnet
