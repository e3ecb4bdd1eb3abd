#include "models/import/weights_files.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "formats/safetensors.h"
#include "io/file.h"
#include "io/text.h"
#include "io/url.h"

namespace resnet {
namespace {

bool is_index_name(std::string_view name) { return name.ends_with(".index.json"); }

enum class WeightsFormat { Safetensors, Torch };

/// By a file's first bytes. Says what it is if it is neither.
WeightsFormat format_of(const std::string& path) {
  constexpr int64_t kTellingBytes = 512;
  const FileReader file(path);
  const std::string start = file.read(0, std::min(file.size(), kTellingBytes));
  if (start.size() > 8 && start[8] == '{') return WeightsFormat::Safetensors;
  if (start.starts_with("version https://git-lfs"))
    fail("{}: is a Git LFS pointer; run `git lfs pull` to get the weights", path);
  if (start.starts_with("\x89HDF") || path.ends_with(".keras") || path.ends_with(".onnx")) {
    fail("{}: Keras and ONNX files are not read; use PyTorch's weights or a TensorFlow 1 checkpoint", path);
  }
  return begins_like_torch_file(start) || is_pickle_name(path) ? WeightsFormat::Torch
                                                               : WeightsFormat::Safetensors;
}

/// Of a map by the tensors' names.
template <class Map>
Map only_of(const std::optional<Tower>& tower, Map map) {
  if (tower) std::erase_if(map, [&](const auto& entry) { return !tower->has(entry.first); });
  return map;
}

TorchFile read_one_file(const std::string& path, const std::optional<Tower>& tower) {
  if (format_of(path) == WeightsFormat::Safetensors)
    return {read_safetensors(path, tower ? tower->has : TensorFilter()).tensors};
  TorchFile file = read_torch_file(FileReader(path));
  file.tensors = only_of(tower, std::move(file.tensors));
  return file;
}

std::set<std::string> shards_of(const std::map<std::string, std::string>& index) {
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index) shards.insert(shard);
  return shards;
}

/// An index may come from anyone, and its names go into paths and URLs.
bool is_plain_file_name(const std::string& name) {
  return !name.starts_with('.') && url_escaped(name) == name;
}

TorchFile read_shards(const std::string& index_path, const CompanionFiles& files,
                      const std::optional<Tower>& tower) {
  const std::map<std::string, std::string> index = only_of(tower, read_shard_index(index_path));
  TorchFile whole;
  for (const std::string& shard : shards_of(index)) {
    const std::optional<std::string> path = is_plain_file_name(shard) ? files(shard) : std::nullopt;
    if (!path)
      fail("{}: lists '{}', which is not beside it; copy all the shards", index_path, printable(shard));
    for (const auto& [name, tensor] : read_one_file(*path, tower).tensors) {
      if (!index.contains(name) || index.at(name) != shard) {
        fail("{}: has '{}', which its index does not list there; use the shards that came with the index",
             *path, printable(name));
      }
      whole.tensors[name] = tensor;
    }
  }
  if (whole.tensors.size() != index.size())
    fail("{}: lists tensors that its shards lack; use the shards that came with it", index_path);
  return whole;
}

}  // namespace

bool is_safetensors_name(std::string_view name) { return name.ends_with(".safetensors"); }

bool is_pickle_name(std::string_view name) {
  return name.ends_with(".pth") || name.ends_with(".pt") || name.ends_with(".pth.tar") ||
         name.ends_with(".ckpt") || name.ends_with("pytorch_model.bin");
}

std::set<std::string> listed_shards(const std::string& path, const std::optional<Tower>& tower) {
  if (!is_index_name(path)) return {};
  return shards_of(only_of(tower, read_shard_index(path)));
}

std::string whole_of_shard(const std::string& path) {
  for (const char* name : kUsualWeights) {
    const std::string index = join_path(parent_path(path), name);
    if (is_file(index) && listed_shards(index).contains(base_name(path))) return index;
  }
  return path;
}

std::optional<std::string> shard_with(const std::string& path, const std::string& tensor) {
  if (!is_index_name(path)) return std::nullopt;
  const std::map<std::string, std::string> index = read_shard_index(path);
  if (!index.contains(tensor) || !is_plain_file_name(index.at(tensor)))
    fail("{}: lists no shard beside it for '{}'; use the index that came with the shards", path, tensor);
  return index.at(tensor);
}

TorchFile read_weights(const std::string& path, const CompanionFiles& files,
                       const std::optional<Tower>& tower) {
  return is_index_name(path) ? read_shards(path, files, tower) : read_one_file(path, tower);
}

}  // namespace resnet
