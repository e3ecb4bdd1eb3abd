// Writes a run's first training batches, for another program to train on:
// `write_batches OUT DATA RECIPE SIDE BATCH COUNT`. OUT is a safetensors file of images/N and labels/N.
#include "data/dataset.h"
#include "data/loader/loader.h"
#include "formats/safetensors.h"
#include "tasks/task.h"

int main(int argc, char** argv) {
  using namespace resnet;
  if (argc != 7) return 2;
  const Dataset data = open_training_data({.data_dir = argv[2]});
  const int side = std::stoi(argv[4]);
  const InputRecipe recipe = input_recipe(argv[3], {side, side}, data.image_shape);
  Loader loader(data.train, {recipe.preprocessing, std::stoi(argv[5])}, {recipe.augmentation});
  std::map<std::string, Tensor> tensors;
  for (int step = 0; step < std::stoi(argv[6]); ++step) {
    const Batch batch = loader.next().value_or(Batch());
    tensors["images/" + std::to_string(step)] = batch.images;
    tensors["labels/" + std::to_string(step)] =
        task_named("multiclass").targets(batch, data.train, std::ssize(data.class_names), {}).at("labels");
  }
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(argv[1], {}, entries, [&](const std::string& name) { return tensors.at(name); });
}
