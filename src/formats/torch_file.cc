// torch.save writes a pickle in which tensors are views of storages, and then the bytes of each storage.
#include "formats/torch_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/notice.h"
#include "core/shape.h"
#include "formats/archive.h"
#include "formats/torch_pickle.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int64_t kMaxPickleBytes = 32 << 20;
/// Views can repeat their elements, and a zip file can be compressed.
constexpr int64_t kMaxExpansion = 4;
constexpr int64_t kExpansionAllowance = 1 << 20;

constexpr std::string_view kZipSignature = "PK\3\4";
constexpr char kPickleSignature = '\x80';
/// The plain format's first pickle holds this number, which protocol 1 spells out.
constexpr std::string_view kMagicNumber = "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr std::string_view kSpeltMagicNumber = "L119547037146038801333356L";
constexpr std::string_view kTarSignature = "ustar";
constexpr size_t kTarSignatureOffset = 257;

constexpr const char* kResave =
    "load it in Python, and save the weights with torch.save(model.state_dict(), FILE)";

/// Puts the file's name before the Errors of `parse`.
template <class Parse>
auto blaming(const FileReader& file, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    fail("{}: {}", file.path(), error.what());
  }
}

[[noreturn]] void fail_damaged(const FileReader& file, std::string_view cause) {
  fail("{}: is damaged or cut short ({}); copy or download it again", file.path(), cause);
}

[[noreturn]] void fail_big_endian(const FileReader& file) {
  fail("{}: was written on a big-endian machine; {}", file.path(), kResave);
}

/// The elements of `view`, in row-major order.
Tensor gathered(const Tensor& storage, const TorchView& view) {
  const bool is_whole = storage.size() > 0 && element_count(view.shape) == storage.size();
  if (is_whole && view.strides == row_major_strides(view.shape)) return storage.reshaped(view.shape);
  Tensor result(storage.dtype(), view.shape);
  const int64_t width = view.storage.element_bytes;
  const std::byte* from = storage.bytes().data();
  std::byte* to = result.bytes().data();
  Shape index(view.shape.size());
  int64_t position = view.offset;
  for (int64_t i = 0; i < result.size(); ++i) {
    std::memcpy(to + i * width, from + position * width, width);
    for (auto axis = std::ssize(index) - 1; axis >= 0; --axis) {
      position += view.strides[axis];
      if (++index[axis] < view.shape[axis]) break;
      position -= view.strides[axis] * view.shape[axis];
      index[axis] = 0;
    }
  }
  return result;
}

/// Turns storages into the tensors that view them, one at a time, so that the weights are never held twice.
class TensorCollector {
 public:
  /// Checks all sizes before anything is allocated.
  TensorCollector(const FileReader& file, StateDict state)
      : file_(file),
        views_(std::move(state.tensors)),
        collected_{.classes = std::move(state.classes), .architecture = std::move(state.architecture)} {
    int64_t tensor_bytes = 0, storage_bytes = 0;
    for (const auto& [name, view] : views_) {
      std::vector<std::string>& names = waiting_[view.storage.key];
      if (names.empty()) storage_bytes += view.storage.bytes();
      names.push_back(name);
      if (view.storage != views_.at(names[0]).storage)
        fail_damaged(file, "two tensors disagree about their storage");
      tensor_bytes += element_count(view.shape) * view.storage.element_bytes;
      if (std::max(tensor_bytes, storage_bytes) > kMaxExpansion * file.size() + kExpansionAllowance) {
        fail(
            "{}: its tensors would take more than {} times the file's size, so it is cut short or holds no "
            "weights; copy or download it again",
            file.path(), kMaxExpansion);
      }
    }
    if (state.choices.empty()) return;
    notice("{}: holds weights under '{}'; taking the first", file.path(),
           printable(fmt::to_string(fmt::join(state.choices, "' and '"))));
  }

  /// Calls `fill` with room for the storage's bytes, unless no tensor needs them.
  void offer(const std::string& key, FunctionRef<void(std::span<std::byte> room)> fill) {
    const auto waiting = waiting_.extract(key);
    if (!waiting) return;
    const TorchStorage& described = views_.at(waiting.mapped().front()).storage;
    Tensor storage(described.dtype.value(), {described.elements});
    fill(storage.bytes());
    for (const std::string& name : waiting.mapped())
      collected_.tensors[name] = gathered(storage, views_.at(name));
  }

  TorchFile finish() {
    if (!waiting_.empty())
      fail_damaged(file_,
                   fmt::format("it lacks the values of '{}'", printable(waiting_.begin()->second.front())));
    return std::move(collected_);
  }

 private:
  const FileReader& file_;
  std::map<std::string, TorchView> views_;
  std::map<std::string, std::vector<std::string>> waiting_;  ///< the tensors' names, by their storage's key
  TorchFile collected_;
};

/// Every entry lies in one folder, which is named after the file.
std::string name_in_folder(const ArchiveEntry& entry) { return entry.name.substr(entry.name.find('/') + 1); }

/// torch.serialization.set_crc32_options(False) leaves the CRCs out, to save faster.
ArchiveReader open_zip(const FileReader& file) {
  using Mode = ArchiveReader::Mode;
  return ArchiveReader(file, zip_lacks_crcs(file) ? Mode::IgnoreCrcs : Mode::Entries);
}

std::string pickle_in_zip(const FileReader& file) {
  constexpr int64_t kMaxWordBytes = 64;
  std::optional<std::string> pickle;
  ArchiveReader archive = open_zip(file);
  while (const std::optional<ArchiveEntry> entry = archive.next()) {
    const std::string name = name_in_folder(*entry);
    if (name == "constants.pkl")
      fail("{}: is a TorchScript program, which is not run; {}", file.path(), kResave);
    if (name == "byteorder" && archive.read_all(kMaxWordBytes) != "little") fail_big_endian(file);
    if (name == "data.pkl" && !pickle) pickle = archive.read_all(kMaxPickleBytes);
  }
  if (!pickle)
    fail("{}: is a zip file, but not one of torch.save; if it holds weights, unpack it", file.path());
  return *pickle;
}

void read_entry(const FileReader& file, ArchiveReader& archive, std::span<std::byte> room) {
  archive.read([&](std::string_view piece) {
    if (piece.size() > room.size()) fail_damaged(file, "a storage is longer than its pickle says");
    std::memcpy(room.data(), piece.data(), piece.size());
    room = room.subspan(piece.size());
  });
  if (!room.empty()) fail_damaged(file, "a storage is shorter than its pickle says");
}

TorchFile read_zip_format(const FileReader& file) {
  constexpr std::string_view kStorageFolder = "data/";
  const std::string pickle = pickle_in_zip(file);
  std::string_view bytes = pickle;
  TensorCollector collector(
      file, blaming(file, [&] { return find_state_dict(Pickle(bytes, require_plain_data).root()); }));
  ArchiveReader archive = open_zip(file);
  while (const std::optional<ArchiveEntry> entry = archive.next()) {
    const std::string name = name_in_folder(*entry);
    if (!name.starts_with(kStorageFolder)) continue;
    collector.offer(name.substr(kStorageFolder.size()),
                    [&](std::span<std::byte> room) { read_entry(file, archive, room); });
  }
  return collector.finish();
}

/// The pickles at the start of the plain format.
struct PlainHeader {
  StateDict state;
  std::vector<TorchStorage> storages;  ///< all of them, in the order in which they follow
};

std::vector<TorchStorage> storages_in_order(const Pickle& contents, const PickleObject& keys) {
  std::map<std::string, TorchStorage> by_key;
  for (const PickleObject& object : contents.objects()) {
    if (object.kind != PickleObject::Kind::Persistent) continue;
    const TorchStorage storage = parse_storage(object);
    if (by_key.emplace(storage.key, storage).first->second != storage)
      fail("two tensors disagree about their storage; copy or download it again");
  }
  std::vector<TorchStorage> storages;
  for (const PickleObject* key : keys.items) {
    const auto node = by_key.extract(key->text);
    if (!node) fail("lists a storage that it does not describe; copy or download it again");
    storages.push_back(node.mapped());
  }
  return storages;
}

/// A magic number, a version, facts about the machine, what was saved, and the keys of its storages.
/// All machines write the values of this format in little-endian order.
PlainHeader take_plain_header(std::string_view& bytes) {
  const auto next = [&] { return Pickle(bytes, require_plain_data); };
  const std::string_view start = bytes;
  next();
  const std::string_view first = start.substr(0, start.size() - bytes.size());
  if (first.find(kMagicNumber) == std::string_view::npos && !first.starts_with(kSpeltMagicNumber))
    fail("is a pickle, but not one of torch.save; {}", kResave);
  next();
  next();
  const Pickle contents = next();
  return {find_state_dict(contents.root()), storages_in_order(contents, next().root())};
}

TorchFile read_plain_format(const FileReader& file) {
  const std::string start = file.read(0, std::min(file.size(), kMaxPickleBytes));
  std::string_view rest = start;
  PlainHeader header = blaming(file, [&] { return take_plain_header(rest); });
  TensorCollector collector(file, std::move(header.state));
  int64_t position = std::ssize(start) - std::ssize(rest);
  for (const TorchStorage& storage : header.storages) {
    // Each begins with its number of elements.
    int64_t elements = 0;
    const int64_t values = position + static_cast<int64_t>(sizeof elements);
    if (values + storage.bytes() > file.size()) fail_damaged(file, "it ends inside a storage");
    file.read(position, std::as_writable_bytes(std::span(&elements, 1)));
    if (elements != storage.elements) fail_damaged(file, "a storage is not as long as its pickle says");
    collector.offer(storage.key, [&](std::span<std::byte> room) { file.read(values, room); });
    position = values + storage.bytes();
  }
  return collector.finish();
}

bool begins_like_pickle(std::string_view start) {
  return start.starts_with(kPickleSignature) || start.starts_with(kSpeltMagicNumber);
}

}  // namespace

bool begins_like_torch_file(std::string_view start) {
  const bool is_tar =
      start.size() > kTarSignatureOffset && start.substr(kTarSignatureOffset).starts_with(kTarSignature);
  return start.starts_with(kZipSignature) || begins_like_pickle(start) || is_tar;
}

TorchFile read_torch_file(const FileReader& file) {
  const std::string start = file.read(0, std::min(file.size(), std::ssize(kSpeltMagicNumber)));
  if (start.starts_with(kZipSignature)) return read_zip_format(file);
  if (begins_like_pickle(start)) return read_plain_format(file);
  fail(
      "{}: is in no format that torch.save has written since 2017. If it is a tar file of weights, unpack "
      "it; if it is older, {}",
      file.path(), kResave);
}

}  // namespace resnet
