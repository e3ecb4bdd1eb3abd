// A fuzzer cannot guess a checksum, so where a format has them, inputs that begin with '!' get right ones.
#include "fuzz/targets.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "checkpoint/checkpoint.h"
#include "core/random.h"
#include "core/shape.h"
#include "data/sources/files/listing.h"
#include "data/sources/lists/list.h"
#include "data/sources/lists/unknown_format.h"
#include "data/sources/readers.h"
#include "data/sources/shards/shard_index.h"
#include "data/sources/shards/shard_names.h"
#include "formats/safetensors.h"
#include "formats/tensor_bundle.h"
#include "formats/tfrecord.h"
#include "formats/torch_file.h"
#include "formats/unpack.h"
#include "graph/passes.h"
#include "graph/serialize.h"
#include "image/codecs/codecs.h"
#include "image/codecs/jpeg_metadata.h"
#include "io/crc32c.h"
#include "io/file.h"
#include "serve/config_files.h"
#include "serve/http/infer_body.h"
#include "serve/http/predict_body.h"
#include "serve/http/request_reader.h"
#include "serve/uploads.h"
#include "settings/config_syntax.h"

namespace resnet {
namespace {

// An empty folder for one input.
class Scratch {
 public:
  Scratch() {
    std::filesystem::create_directories(path_);
    setenv("RESNET_CACHE_DIR", "/dev/null/none", 1);
  }
  ~Scratch() { std::filesystem::remove_all(path_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  const std::string& path() const { return path_; }
  std::string write(const std::string& name, std::string_view bytes) const {
    std::string file = join_path(path_, name);
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / fmt::format("resnet-fuzz-{}", getpid());
};

// Takes what comes before the next "\n--\n" off `bytes`.
std::string_view take_part(std::string_view& bytes) {
  const std::string_view part = bytes.substr(0, bytes.find("\n--\n"));
  bytes.remove_prefix(std::min(bytes.size(), part.size() + 4));
  return part;
}

void read_examples(const std::optional<Contents>& contents) {
  if (!contents) return;
  for (const DataSplit* split : {&contents->dataset.train, &contents->dataset.validation}) {
    if (split->empty()) continue;
    const Example last = split->source->read(split->size() - 1);
    if (last.pixels) with_channels(*last.pixels, 4 - last.pixels->channels());
  }
}

void fuzz_tfrecord(std::string_view bytes) {
  std::string shard(bytes);
  if (bytes.starts_with('!')) {
    shard.clear();
    for (bytes.remove_prefix(1); !bytes.empty();) shard += frame_record(take_part(bytes));
  }
  const Scratch folder;
  folder.write("train-0", shard);
  read_examples(open_shards({{.data_dir = folder.path()}}));
}

std::string varint(uint64_t value) {
  return value < 0x80 ? std::string(1, static_cast<char>(value))
                      : static_cast<char>(value | 0x80) + varint(value >> 7);
}

// Appends a block to a table, and returns its handle.
std::string add_block(std::string& table, std::string_view block) {
  const std::string handle = varint(table.size()) + varint(block.size());
  const std::string stored = std::string(block) + '\0';
  const uint32_t crc = mask_crc(crc32c(stored));
  table.append(stored).append(reinterpret_cast<const char*>(&crc), sizeof crc);
  return handle;
}

void fuzz_tensor_bundle(std::string_view bytes) {
  std::string table(take_part(bytes));
  if (table.starts_with('!')) {
    const std::string entries = std::exchange(table, {}).substr(1);
    const std::string data = add_block(table, entries);
    std::string footer = std::string(2, '\0');
    footer += add_block(table, footer + varint(data.size()) + data + std::string(4, '\0'));
    footer.resize(40);
    table += footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
  }
  const Scratch folder;
  folder.write("m.index", table);
  folder.write("m.data-00000-of-00001", bytes);
  const TensorBundle bundle(join_path(folder.path(), "m"));
  for (const auto& [name, entry] : bundle.entries()) bundle.read(name);
}

// A file, or after '!' the graph and the preprocessing that its metadata would hold.
void fuzz_safetensors(std::string_view bytes) {
  if (bytes.starts_with('!')) {
    bytes.remove_prefix(1);
    const Graph graph = parse_graph(take_part(bytes));
    const std::string text = serialize(graph);
    if (serialize(parse_graph(text)) != text) std::abort();
    bind_batch(graph, 3);
    parse_preprocessing(bytes).shape();
    return;
  }
  const Scratch folder;
  const std::string path = folder.write("m.safetensors", bytes);
  read_safetensors_metadata(path);
  read_checkpoint(path);
}

// A list, or after '!' a file of settings.
void fuzz_csv(std::string_view bytes) {
  if (bytes.starts_with('!')) {
    for (const ConfigEntry& entry : parse_entries(commas_to_lines(std::string(bytes.substr(1)))))
      format_entry(entry);
    return;
  }
  // A row may name any path, and only those in the scratch folder are the test's own to look at.
  if (bytes.find_first_of("/\\") != std::string_view::npos) return;
  const Scratch folder;
  folder.write("a.jpg", "");
  folder.write("7.png", "");
  const DataRequest request;
  ListReader reader(request, "");
  const std::string unknown = folder.write("labels.dat", bytes);
  PathFinder finder = reader.finder_for(unknown);
  read_any_format(unknown, finder);
  reader.try_reading(folder.write(bytes.starts_with('<') ? "train.xml" : "train.csv", bytes), std::nullopt);
}

void fuzz_idx(std::string_view bytes) {
  const Scratch folder;
  const std::string_view labels = take_part(bytes);
  for (const std::string split : {"train", "t10k"}) {
    folder.write(split + "-labels-idx1-ubyte", labels);
    folder.write(split + "-images-idx3-ubyte", bytes);
  }
  read_examples(open_idx({{.data_dir = folder.path()}}));
}

void fuzz_cifar(std::string_view bytes) {
  const Scratch folder;
  const bool hundred = bytes.starts_with('!');
  folder.write(hundred ? "fine_label_names.txt" : "batches.meta.txt", take_part(bytes));
  if (hundred) {
    for (const char* name : {"train.bin", "test.bin"}) folder.write(name, bytes);
  } else {
    for (int batch = 1; batch <= 5; ++batch) folder.write(fmt::format("data_batch_{}.bin", batch), bytes);
    folder.write("test_batch.bin", bytes);
  }
  read_examples(open_cifar({{.data_dir = folder.path()}}));
}

// Also the table of formats that we only name.
void fuzz_netpbm(std::string_view bytes) {
  unread_format(bytes);
  if (sniff_format(bytes) != ImageFormat::Netpbm) return;
  const ImageShape shape = read_header(bytes).shape;
  stored_values(bytes);
  if (decode_image(bytes, {.channels = shape.channels}).shape() != shape) std::abort();
}

// EXIF alone, and in each container. JPEG's Huffman decoder and BMP's are ours too.
void fuzz_exif(std::string_view bytes) {
  if (const int orientation = exif_orientation(bytes); orientation < 1 || orientation > 8) std::abort();
  const std::optional<ImageFormat> format = sniff_format(bytes);
  if (format == ImageFormat::Heif || format == ImageFormat::Tiff) return;  // libraries read all of these
  if (const auto bare = without_metadata(bytes); bare && without_metadata(*bare) != bare) std::abort();
  const ImageShape shape = read_header(bytes).shape;
  if (shape.pixels() > 1 << 16) return;
  Random random({hash_name(bytes)});
  const int top = static_cast<int>(random.below(shape.height));
  const int left = static_cast<int>(random.below(shape.width));
  decode_image(bytes, {.method = static_cast<JpegMethod>(random.below(3)),
                       .region = Rect{top, left, shape.height - top, shape.width - left},
                       .shrink = 1 << random.below(4)});
}

// The JSON of a request, or after '!' all that a client sends.
void fuzz_request(std::string_view bytes) {
  const serve::Limits limits;
  if (!bytes.starts_with('!')) {
    serve::parse_predict_body(bytes, limits);
    return;
  }
  // It arrives in pieces, whose size the length decides.
  const size_t piece = 1 + bytes.size() % 50;
  std::string unread;
  const auto receive = [&] {
    const size_t size = std::min(piece, bytes.size());
    unread += bytes.substr(0, size);
    bytes.remove_prefix(size);
    return size > 0;
  };
  serve::Budget buffered(limits.max_buffered_bytes);
  try {
    for (bytes.remove_prefix(1);;) {
      serve::RequestReader reader(limits, buffered);
      while (!reader.read_headers(unread)) {
        if (!receive()) return;
      }
      reader.require_acceptable_body();
      while (!reader.read_body(unread)) {
        if (!receive()) return;
      }
      if (std::ssize(reader.finish().body) > buffered.used()) std::abort();
    }
  } catch (const serve::Rejection&) {
    if (buffered.used() != 0) std::abort();
  }
}

// The JSON of the Open Inference Protocol, then any raw tensor.
void fuzz_infer(std::string_view bytes) {
  const std::string json(take_part(bytes));
  const serve::PredictInput input =
      serve::parse_infer_body(json + std::string(bytes), std::to_string(json.size()), {}).input;
  if (input.files.empty() == input.numbers.empty()) std::abort();
  if (!input.numbers.empty() && element_count(input.shape) != std::ssize(input.numbers)) std::abort();
}

// A Content-Type, then a multipart body. Or a data: URI.
void fuzz_upload(std::string_view bytes) {
  constexpr int kMaxFiles = 4;
  if (serve::is_data_uri(bytes)) {
    if (serve::content_of_data_uri(bytes).size() > bytes.size()) std::abort();
    return;
  }
  const std::string_view content_type = take_part(bytes);
  const serve::Form form = serve::parse_form(content_type, bytes, kMaxFiles);
  if (form.files.empty() || form.files.size() > kMaxFiles) std::abort();
  for (const std::string& file : form.files) {
    if (bytes.find(file) == std::string_view::npos) std::abort();
  }
}

// TensorFlow Serving's files of settings. The first byte says which.
void fuzz_serving_config(std::string_view bytes) {
  const std::string_view kind = bytes.substr(0, 1), text = bytes.substr(kind.size());
  if (kind == "b") {
    const serve::BatchingParameters parameters = serve::parse_batching_parameters(text, "file");
    if (parameters.max_batch_size.value_or(1) < 1 || parameters.max_queue.value_or(1) < 1) std::abort();
  } else if (kind == "p") {
    serve::parse_monitoring_config(text, "file");
  } else if (kind == "s") {
    serve::parse_ssl_config(text, "file");
  } else {
    for (const serve::ModelConfig& model : serve::parse_model_config(text, "file")) {
      if (model.name.empty() || model.base_path.empty() || model.latest < 1) std::abort();
    }
  }
}

// A tar file of parts that are each a type flag, a name, a line break, and the content or a link's target.
std::string tar_of_parts(std::string_view parts) {
  constexpr size_t kBlock = 512;
  constexpr size_t kNameBytes = 100;
  constexpr size_t kSizeAt = 124, kChecksumAt = 148, kTypeAt = 156, kTargetAt = 157, kMagicAt = 257;
  std::string tar;
  while (!parts.empty()) {
    const std::string_view part = take_part(parts);
    const size_t line_end = part.find('\n', 1);
    if (line_end == std::string_view::npos) continue;
    const bool is_link = part[0] == '1' || part[0] == '2';
    const std::string_view content = part.substr(line_end + 1);
    std::string header(kBlock, '\0');
    const auto put = [&](size_t at, std::string_view text) { text.copy(&header[at], kNameBytes); };
    put(0, part.substr(1, line_end - 1));
    put(kSizeAt, fmt::format("{:011o}", is_link ? 0 : content.size()));
    put(kTypeAt, part.substr(0, 1));
    if (is_link) put(kTargetAt, content);
    put(kMagicAt, "ustar");
    put(kChecksumAt, "        ");
    unsigned checksum = 0;
    for (const uint8_t byte : header) checksum += byte;
    put(kChecksumAt, fmt::format("{:07o}", checksum));
    tar.append(header).append(is_link ? "" : content);
    tar.resize((tar.size() + kBlock - 1) / kBlock * kBlock);
  }
  return tar.append(2 * kBlock, '\0');
}

std::string archive_of(std::string_view bytes) {
  return bytes.starts_with('!') ? tar_of_parts(bytes.substr(1)) : std::string(bytes);
}

void fuzz_archive(std::string_view bytes) {
  const Scratch scratch;
  const std::string folder = join_path(canonical_path(scratch.path()), "unpacked");
  make_folders(folder);
  unpack_archive(scratch.write("archive", archive_of(bytes)), folder, ArchiveReader::Mode::Entries,
                 {.ratio = 1, .floor_bytes = 1 << 20});
  if (list_folder(scratch.path()).size() != 2) std::abort();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (file_info(entry.path()) && !canonical_path(entry.path()).starts_with(folder)) std::abort();
  }
}

// timm's _info.json, then a shard.
void fuzz_webdataset(std::string_view bytes) {
  const Scratch folder;
  const std::string_view info = take_part(bytes);
  folder.write("_info.json", info);
  folder.write("train-000.tar", archive_of(bytes));
  read_examples(open_webdataset({{.data_dir = folder.path()}}));
}

// A shard's name, which is also tried as a pattern, then features.json, then records.
void fuzz_tfds(std::string_view bytes) {
  const Scratch folder;
  const std::string name(take_part(bytes));
  // Only the scratch folder is the test's own to look at, and wildcards can make a range endless.
  if (name.size() > 100 || name.find_first_of("/\\,*[") != std::string::npos) return;
  folder.write("features.json", take_part(bytes));
  std::string shard;
  while (!bytes.empty()) shard += frame_record(take_part(bytes));
  folder.write("x" + name, shard);
  expand_shard_pattern(join_path(folder.path(), "x" + name));
  read_examples(open_shards({{.data_dir = folder.path()}}));
}

// The zip format's checksums keep a fuzzer from its pickle, which the plain format lays bare.
void fuzz_torch(std::string_view bytes) {
  const auto ranges = [&](int64_t offset, std::span<std::byte> out) {
    std::ranges::copy(std::as_bytes(std::span(bytes)).subspan(offset, out.size()), out.begin());
  };
  const TorchFile file = read_torch_file(FileReader("m.pth", std::ssize(bytes), ranges));
  for (const auto& [name, tensor] : file.tensors) {
    if (tensor.size() > 0) tensor.at(tensor.size() - 1);
  }
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> kTargets = {{"netpbm", fuzz_netpbm},
                                                             {"tfrecord", fuzz_tfrecord},
                                                             {"tensor_bundle", fuzz_tensor_bundle},
                                                             {"safetensors", fuzz_safetensors},
                                                             {"csv", fuzz_csv},
                                                             {"idx", fuzz_idx},
                                                             {"cifar", fuzz_cifar},
                                                             {"exif", fuzz_exif},
                                                             {"request", fuzz_request},
                                                             {"infer", fuzz_infer},
                                                             {"upload", fuzz_upload},
                                                             {"serving_config", fuzz_serving_config},
                                                             {"archive", fuzz_archive},
                                                             {"webdataset", fuzz_webdataset},
                                                             {"tfds", fuzz_tfds},
                                                             {"torch", fuzz_torch}};
  return kTargets;
}

}  // namespace resnet
