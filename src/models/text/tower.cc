#include "models/text/tower.h"

#include <algorithm>
#include <cmath>

#include "core/dtype.h"
#include "core/error.h"
#include "core/matrix.h"
#include "formats/safetensors.h"
#include "graph/trace.h"
#include "models/import/foreign_model.h"
#include "models/import/weights_files.h"
#include "models/vit/network.h"
#include "models/vit/torch_config.h"
#include "models/vit/torch_weights.h"

namespace resnet {
namespace {

double take_number(TensorMap& tensors, const std::string& name, const std::string& source) {
  const auto entry = tensors.extract(name);
  if (!entry || entry.mapped().size() != 1 || !std::isfinite(entry.mapped().at(0)))
    fail("{}: has no usable '{}'; use a whole SigLIP, as it was published", source, name);
  return entry.mapped().at(0);
}

Graph text_graph(const TextTowerMap& map, int length, const std::string& source) {
  Graph graph;
  Trace trace = {.graph = graph};
  try {
    const Value tokens = graph.input(kTokensInput, {DType::F32, {kBatch, 1, length, map.shape.width}});
    graph.set_output(kTextOutput, build_text_tower(Scope(trace), tokens, map.shape, map.features));
  } catch (const Error& error) {
    fail("{}: its tower for text cannot be built: {}", source, error.what());
  }
  return graph;
}

Tensor embed(const Tokens& text, const SafetensorsRows& table, int width, const std::string& source) {
  Tensor embedded(DType::F32, {1, 1, std::ssize(text), width});
  auto next = embedded.values<float>().begin();
  for (const int token : text) {
    const Tensor row = converted(table.read(token), DType::F32);
    if (row.size() != width || !std::isfinite(squared_length(row.values<float>())))
      fail("{}: row {} of '{}' is not {} finite numbers; download it again", source, token, kTokenTable,
           width);
    next = std::ranges::copy(row.values<float>(), next).out;
  }
  return embedded;
}

}  // namespace

TextTower load_text_tower(const PublishedFiles& files) {
  const std::string& source = files.config.source;
  const Tower layers = text_tower(files.config).value();
  const WeightsFile weights = files.weights(layers);
  const std::string file_of_table = shard_with(weights.path, kTokenTable).value_or(weights.name);
  if (!is_safetensors_name(file_of_table))
    fail("{}: its tower for text is read only from safetensors; save it again with save_pretrained", source);
  TensorMap tensors = read_weights(weights.path, files.companion, layers).tensors;

  TextTower tower;
  tower.logit_scale = std::exp(take_number(tensors, "logit_scale", source));
  tower.logit_bias = take_number(tensors, "logit_bias", source);
  ForeignModel model = {{source}, /*has_torch_layout=*/true};
  for (const auto& [name, tensor] : tensors) model.shapes[name] = tensor.shape();
  const TextTowerMap map = map_torch_text_tower(model, files.config);
  model.map.names_for = map.names_for;
  model.read = [&](const std::string& name) { return tensors.extract(name).mapped(); };
  tower.graph = text_graph(map, declared_text_length(files.config), source);
  tower.variables = read_variables(model, tower.graph, "a tower for text");
  tower.embed = [table = SafetensorsRows(files.open_part(file_of_table), kTokenTable),
                 width = map.shape.width,
                 source](const Tokens& text) { return embed(text, table, width, source); };
  return tower;
}

}  // namespace resnet
