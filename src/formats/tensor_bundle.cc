#include "formats/tensor_bundle.h"

#include <charconv>
#include <cstring>

#include "core/dtype.h"
#include "core/error.h"
#include "core/function_ref.h"
#include "core/shape.h"
#include "io/crc32c.h"
#include "io/file.h"
#include "io/text.h"
#include "tensor_bundle.pb.h"

namespace resnet {
namespace {

constexpr std::string_view kIndexSuffix = ".index";
constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
constexpr size_t kTableFooterBytes = 48;
constexpr int64_t kMaxBundleIndexBytes = 16 << 20;
constexpr size_t kMaxTensorNameBytes = 1024;

/// Consumes the front of some bytes of a LevelDB-style table.
struct TableCursor {
  std::string_view rest;

  std::string_view take(uint64_t count) {
    if (count > rest.size()) fail("an entry runs past its end");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number in it is too long");
  }

  uint32_t fixed32() {
    uint32_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
};

/// The entries of the block that `handle` points to, without its restart points.
std::string_view table_block(std::string_view table, TableCursor handle) {
  TableCursor cursor = {table};
  cursor.take(handle.varint());
  const std::string_view block = cursor.take(handle.varint());
  const std::string_view compression = cursor.take(1);
  if (cursor.fixed32() != mask_crc(crc32c(compression, crc32c(block)))) fail("a block fails its checksum");
  if (compression[0] != 0) fail("it is compressed, which only the earliest TensorFlow releases did");
  if (block.size() < 4) fail("a block is too short");
  const uint64_t restart_bytes = 4 * (uint64_t{TableCursor{block.substr(block.size() - 4)}.fixed32()} + 1);
  if (restart_bytes > block.size()) fail("a block is too short");
  return block.substr(0, block.size() - restart_bytes);
}

using TableVisitor = FunctionRef<void(const std::string& key, std::string_view value)>;

void visit_block(std::string_view block, TableVisitor visit) {
  std::string key;
  for (TableCursor cursor = {block}; !cursor.rest.empty();) {
    const uint64_t shared = cursor.varint();
    const uint64_t fresh = cursor.varint();
    const uint64_t value_size = cursor.varint();
    if (shared > key.size()) fail("a name shares more than the one before it has");
    key.resize(shared);
    key += cursor.take(fresh);
    if (key.size() > kMaxTensorNameBytes) fail("a name is longer than {} bytes", kMaxTensorNameBytes);
    visit(key, cursor.take(value_size));
  }
}

void visit_table(std::string_view table, TableVisitor visit) {
  if (table.size() < kTableFooterBytes || !table.ends_with(kTableMagic)) fail("it is cut short, or is none");
  TableCursor footer = {table.substr(table.size() - kTableFooterBytes)};
  footer.varint();  // the offset and size of the unused metaindex
  footer.varint();
  visit_block(table_block(table, footer), [&](const std::string&, std::string_view handle) {
    visit_block(table_block(table, {handle}), visit);
  });
}

template <class Message>
Message parse_bundle_message(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) fail("an entry is malformed");
  return message;
}

TensorBundle::Entry parse_bundle_entry(std::string_view bytes) {
  static const std::map<int, DType> kTypes = {{1, DType::F32}, {2, DType::F64}, {3, DType::I32},
                                              {4, DType::U8},  {9, DType::I64}, {14, DType::BF16},
                                              {19, DType::F16}};
  const auto stored = parse_bundle_message<wire::BundleEntry>(bytes);
  TensorBundle::Entry entry = {.partitioned = stored.slices_size() > 0,
                               .shard = stored.shard(),
                               .offset = stored.offset(),
                               .size = stored.size(),
                               .masked_crc = stored.masked_crc()};
  if (kTypes.contains(stored.dtype())) entry.dtype = kTypes.at(stored.dtype());
  for (const auto& axis : stored.shape().axes()) entry.shape.push_back(axis.size());
  element_count(entry.shape);  // refuses negative and absurd sizes
  return entry;
}

bool is_bundle(const std::string& prefix) { return is_file(prefix + std::string(kIndexSuffix)); }

/// The number that `name` ends in, or -1.
int64_t trailing_number(std::string_view name) {
  const std::string_view digits = name.substr(name.find_last_not_of("0123456789") + 1);
  int64_t number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

/// What the folder's "checkpoint" file calls the newest. Its path may be from before the folder was moved.
std::optional<std::string> recorded_newest(const std::string& folder) {
  const std::string state_file = join_path(folder, "checkpoint");
  if (!is_file(state_file)) return std::nullopt;
  const std::string state = read_file(state_file, kMaxBundleIndexBytes);
  for (std::string_view line : split_lines(state)) {
    if (!line.starts_with("model_checkpoint_path:")) continue;
    line = line.substr(0, line.rfind('"'));
    std::string prefix = join_path(folder, line.substr(line.find_last_of("\"/\\") + 1));
    if (is_bundle(prefix)) return prefix;
  }
  return std::nullopt;
}

std::optional<std::string> bundle_in_folder(const std::string& folder) {
  const auto variables_of = [](const std::string& saved_model) {
    return join_path(saved_model, "variables/variables");
  };
  if (is_bundle(variables_of(folder))) return variables_of(folder);
  if (auto recorded = recorded_newest(folder)) return recorded;
  std::map<int64_t, std::string> by_number;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    if (name.ends_with(kIndexSuffix) && !name.starts_with('.')) {
      const std::string prefix = path.substr(0, path.size() - kIndexSuffix.size());
      by_number[trailing_number(prefix)] = prefix;
    } else if (name.find_first_not_of("0123456789") == std::string::npos && is_bundle(variables_of(path))) {
      by_number[trailing_number(name)] = variables_of(path);
    }
  }
  if (by_number.empty()) return std::nullopt;
  return by_number.rbegin()->second;
}

}  // namespace

TensorBundle::TensorBundle(std::string prefix) : prefix_(std::move(prefix)) {
  const std::string path = prefix_ + std::string(kIndexSuffix);
  const std::string table = read_file(path, kMaxBundleIndexBytes);
  try {
    visit_table(table, [&](const std::string& key, std::string_view value) {
      if (key.empty()) {
        const auto header = parse_bundle_message<wire::BundleHeader>(value);
        if (header.big_endian()) fail("it was written on a big-endian machine");
        shards_ = header.shards();
      } else if (!entries_.emplace(key, parse_bundle_entry(value)).second) {
        fail("it lists '{}' twice", key);
      }
    });
    if (shards_ < 1) fail("it has no header");
  } catch (const Error& error) {
    fail("{}: not a readable index of a TensorFlow checkpoint: {}; copy or save the checkpoint again", path,
         error.what());
  }
}

Tensor TensorBundle::read(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("{}: has no tensor '{}'", prefix_, name);
  const Entry& entry = found->second;
  if (entry.partitioned) fail("{}: '{}' is a partitioned variable, which is not implemented", prefix_, name);
  if (!entry.dtype) fail("{}: '{}' has an element type that is not implemented", prefix_, name);
  if (entry.size != element_count(entry.shape) * static_cast<int64_t>(size_of(*entry.dtype))) {
    fail("{}: '{}' has {} bytes, which does not fit its shape {}", prefix_, name, entry.size,
         to_string(entry.shape));
  }
  const std::string path = fmt::format("{}.data-{:05}-of-{:05}", prefix_, entry.shard, shards_);
  if (!is_file(path)) fail("{}: missing, and it holds the weights; copy it beside the .index file", path);
  const FileReader file(path);
  if (entry.offset < 0 || entry.size > file.size() - entry.offset) {
    fail("{}: cut short at {} bytes, before the end of '{}'; copy it again", path, file.size(), name);
  }
  Tensor tensor(*entry.dtype, entry.shape);
  file.read(entry.offset, tensor.bytes());
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  if (mask_crc(crc32c(bytes)) != entry.masked_crc)
    fail("{}: '{}' fails its checksum; copy the file again", path, name);
  return tensor;
}

std::optional<std::string> find_tensor_bundle(const std::string& path) {
  if (is_folder(path)) return bundle_in_folder(path);
  if (is_bundle(path)) return path;
  if (!is_file(path)) return std::nullopt;
  const std::string name = base_name(path);
  if (name == "saved_model.pb" || name == "checkpoint") return bundle_in_folder(parent_path(path));
  const std::string prefix = path.substr(0, path.rfind('.'));
  const std::string_view suffix = std::string_view(path).substr(prefix.size());
  const bool part = suffix == kIndexSuffix || suffix == ".meta" || suffix.starts_with(".data-");
  return part && is_bundle(prefix) ? std::optional(prefix) : std::nullopt;
}

}  // namespace resnet
