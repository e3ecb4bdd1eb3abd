#include "formats/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "core/dtype.h"
#include "core/error.h"
#include "core/json.h"
#include "core/shape.h"
#include "io/file.h"

namespace resnet {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in memory");

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
constexpr size_t kMaxStoredAxes = 16;
constexpr const char* kMetadataKey = "__metadata__";

struct PlacedTensor : TensorEntry {
  int64_t begin = 0, end = 0;
};

int64_t stored_bytes(const TensorEntry& entry) {
  return element_count(entry.shape) * static_cast<int64_t>(size_of(entry.dtype));
}

std::vector<int64_t> whole_numbers(const Json& list) {
  if (!list.is_array() || list.size() > kMaxStoredAxes) fail("a shape or range is not a short list");
  std::vector<int64_t> numbers;
  for (const Json& item : list) {
    if (!item.is_number_unsigned() || item.get<int64_t>() < 0) fail("a size or offset is no whole number");
    numbers.push_back(item.get<int64_t>());
  }
  return numbers;
}

PlacedTensor parse_placed_tensor(const std::string& name, const Json& fields) {
  try {
    const std::vector<int64_t> range = whole_numbers(fields.at("data_offsets"));
    if (range.size() != 2) fail("its range needs two offsets");
    PlacedTensor placed = {
        {name, dtype_named(fields.at("dtype").get<std::string>()), whole_numbers(fields.at("shape"))},
        range[0],
        range[1]};
    if (placed.end - placed.begin != stored_bytes(placed)) fail("its range does not fit its shape");
    return placed;
  } catch (const Error& error) {
    fail("tensor '{}': {}", name, error.what());
  }
}

Json parse_safetensors_header(const std::string& text) {
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string::npos) fail("its header holds a zero byte");
  std::set<std::string> names;
  Json header = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > 3) fail("its header is nested too deeply");
    if (depth == 1 && event == Json::parse_event_t::key && !names.insert(parsed.get<std::string>()).second) {
      fail("its header lists '{}' twice", parsed.get<std::string>());
    }
    return true;
  });
  if (!header.is_object()) fail("its header is no JSON object");
  return header;
}

std::string read_header_text(const FileReader& file) {
  if (file.size() < kLengthBytes) fail("it has only {} bytes", file.size());
  uint64_t length = 0;
  file.read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > kMaxHeaderBytes) fail("it does not begin with the length of a header of up to 100 MB");
  if (static_cast<int64_t>(length) > file.size() - kLengthBytes) fail("it is cut short inside its header");
  return file.read(kLengthBytes, static_cast<int64_t>(length));
}

void require_tiling(std::vector<PlacedTensor>& tensors, int64_t data_bytes) {
  std::ranges::sort(tensors, {}, [](const PlacedTensor& t) { return std::pair(t.begin, t.end); });
  int64_t covered = 0;
  for (const PlacedTensor& tensor : tensors) {
    if (tensor.begin != covered) fail("tensor '{}' overlaps another or follows a gap", tensor.name);
    covered = tensor.end;
  }
  if (covered > data_bytes) fail("it is cut short by {} bytes", covered - data_bytes);
  if (covered < data_bytes) fail("{} bytes follow its last tensor", data_bytes - covered);
}

/// What a file's header says, checked against the file's size.
struct Layout {
  std::map<std::string, std::string> metadata;
  std::vector<PlacedTensor> tensors;  ///< in the file's order
  int64_t data_start = 0;
};

Layout parse_layout(const std::string& text, int64_t file_bytes) {
  const Json header = parse_safetensors_header(text);
  Layout layout = {.data_start = kLengthBytes + std::ssize(text)};
  for (const auto& [name, fields] : header.items()) {
    if (name != kMetadataKey) {
      layout.tensors.push_back(parse_placed_tensor(name, fields));
    } else if (!fields.is_null()) {
      fields.get_to(layout.metadata);
    }
  }
  require_tiling(layout.tensors, file_bytes - layout.data_start);
  return layout;
}

Layout read_layout(const FileReader& file) {
  try {
    return parse_layout(read_header_text(file), file.size());
  } catch (const IoError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: not a usable safetensors file: {}; copy or download it again", file.path(), error.what());
  } catch (const Json::exception& error) {
    fail("{}: not a usable safetensors file: its header is damaged ({:.120}); copy or download it again",
         file.path(), error.what());
  }
}

std::string header_text(const std::map<std::string, std::string>& metadata,
                        const std::vector<TensorEntry>& entries) {
  Json header = {{kMetadataKey, metadata}};
  int64_t offset = 0;
  for (const TensorEntry& entry : entries) {
    if (header.contains(entry.name)) fail("two tensors cannot both be named '{}'", entry.name);
    const int64_t end = offset + stored_bytes(entry);
    header[entry.name] = {
        {"dtype", name_of(entry.dtype)}, {"shape", entry.shape}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');
  return text;
}

/// All that precedes a file's tensors.
std::string with_length(const std::string& header) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + header;
}

bool holds_whole_header(std::string_view start) {
  if (std::ssize(start) < kLengthBytes) return false;
  uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  return length <= start.size() - kLengthBytes;
}

void add_range(std::vector<ByteRange>& ranges, ByteRange next) {
  if (!ranges.empty() && ranges.back().end == next.begin) {
    ranges.back().end = next.end;
  } else if (next.size() > 0) {
    ranges.push_back(next);
  }
}

}  // namespace

Safetensors read_safetensors(const std::string& path, const TensorFilter& wanted) {
  const FileReader file(path);
  const Layout layout = read_layout(file);
  Safetensors contents = {.metadata = layout.metadata};
  for (const PlacedTensor& placed : layout.tensors) {
    if (wanted && !wanted(placed.name)) continue;
    Tensor& tensor = contents.tensors[placed.name] = Tensor(placed.dtype, placed.shape);
    file.read(layout.data_start + placed.begin, tensor.bytes());
  }
  return contents;
}

SafetensorsRows::SafetensorsRows(std::shared_ptr<const FileReader> file, const std::string& name)
    : file_(std::move(file)) {
  const Layout layout = read_layout(*file_);
  const auto found = std::ranges::find(layout.tensors, name, &PlacedTensor::name);
  if (found == layout.tensors.end() || found->shape.size() != 2)
    fail("{}: has no matrix '{}'; use the weights as they were published", file_->path(), name);
  matrix_ = {found->name, found->dtype, found->shape};
  start_ = layout.data_start + found->begin;
}

Tensor SafetensorsRows::read(int64_t row) const {
  if (row < 0 || row >= matrix_.shape[0]) {
    fail("{}: '{}' has {} rows, and row {} is needed; use the files that came with these weights",
         file_->path(), matrix_.name, matrix_.shape[0], row);
  }
  Tensor values(matrix_.dtype, {matrix_.shape[1]});
  file_->read(start_ + row * std::ssize(values.bytes()), values.bytes());
  return values;
}

std::optional<std::map<std::string, std::string>> read_safetensors_metadata(const std::string& path) {
  try {
    const Json header = parse_safetensors_header(read_header_text(FileReader(path)));
    return header.value(kMetadataKey, std::map<std::string, std::string>());
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

std::optional<SafetensorsExcerpt> plan_excerpt(const std::string& path, std::string_view start,
                                               int64_t file_bytes, const TensorFilter& wanted) {
  if (!holds_whole_header(start)) return std::nullopt;
  const Layout layout =
      read_layout(FileReader(path, file_bytes, [&](int64_t offset, std::span<std::byte> out) {
        start.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
      }));
  std::vector<TensorEntry> entries;
  std::vector<ByteRange> ranges;
  for (const PlacedTensor& placed : layout.tensors) {
    if (!wanted(placed.name)) continue;
    entries.push_back({placed.name, placed.dtype, placed.shape});
    add_range(ranges, {layout.data_start + placed.begin, layout.data_start + placed.end});
  }
  if (entries.size() == layout.tensors.size()) return std::nullopt;
  return SafetensorsExcerpt{with_length(header_text(layout.metadata, entries)), ranges};
}

void write_safetensors(const std::string& path, const std::map<std::string, std::string>& metadata,
                       const std::vector<TensorEntry>& entries,
                       const std::function<Tensor(const std::string& name)>& fetch) {
  std::string header;
  try {
    header = header_text(metadata, entries);
  } catch (const Json::exception& error) {
    fail("{}: names and metadata must be UTF-8: {}", path, error.what());
  }
  const uint64_t length = header.size();
  if (length > kMaxHeaderBytes) fail("{}: a header of {} bytes passes the format's 100 MB", path, length);
  AtomicWriter writer(path);
  writer.write(with_length(header));
  for (const TensorEntry& entry : entries) {
    const Tensor tensor = fetch(entry.name);
    if (tensor.dtype() != entry.dtype || tensor.shape() != entry.shape) {
      fail("{}: tensor '{}' is {}, not {}", path, entry.name, to_string(tensor.shape()),
           to_string(entry.shape));
    }
    writer.write(tensor.bytes());
  }
  writer.commit();
}

}  // namespace resnet
