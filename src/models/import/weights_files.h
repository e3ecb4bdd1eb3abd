#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

#include "formats/torch_file.h"
#include "models/import/torch_config.h"
#include "models/import/towers.h"

/// The files in which PyTorch's libraries keep weights.
namespace resnet {

/// The names that transformers looks for, in its order. An index lists the shards of a large model.
inline constexpr std::array<const char*, 4> kUsualWeights = {
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"};

bool is_safetensors_name(std::string_view name);
/// Not any .bin, since transformers keeps other things under that ending.
bool is_pickle_name(std::string_view name);

/// The index that lists the local file `path` as a shard, or else `path`.
std::string whole_of_shard(const std::string& path);

/// The shards that `path` lists, or those that `tower` needs. None unless it is an index.
std::set<std::string> listed_shards(const std::string& path, const std::optional<Tower>& tower = {});

/// The name of the shard that `path` lists for `tensor`. Nothing unless it is an index.
std::optional<std::string> shard_with(const std::string& path, const std::string& tensor);

/// Reads a file of safetensors or torch.save, or an index of such files, which `files` then gives.
/// Throws an Error that says what the file is if it is none of these. With a `tower`, all else is left out.
TorchFile read_weights(const std::string& path, const CompanionFiles& files,
                       const std::optional<Tower>& tower);

}  // namespace resnet
