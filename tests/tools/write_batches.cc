// Writes a run's first training batches, for another program to train on:
// `write_batches OUT DATA RECIPE SIDE BATCH COUNT [MIXUP CUTMIX REPEATS ERASING]`. OUT is a safetensors file
// of images/N, and of labels/N and the other targets.
#include "data/dataset.h"
#include "data/loader/loader.h"
#include "formats/safetensors.h"
#include "settings/recipes.h"
#include "tasks/task.h"

int main(int argc, char** argv) {
  using namespace resnet;
  if (argc != 7 && argc != 11) return 2;
  const Dataset data = open_training_data({.data_dir = argv[2]});
  const int side = std::stoi(argv[4]), batch_size = std::stoi(argv[5]);
  const InputRecipe recipe = input_recipe(recipe_named(argv[3]).input_style, {side, side}, data.image_shape);
  TrainingOrder order = {recipe.augmentation};
  if (argc == 11) {
    order.mixing = {std::stod(argv[7]), std::stod(argv[8]), batch_size};
    order.repeats = std::stoi(argv[9]);
    order.augmentation.random_erasing = std::stod(argv[10]);
  }
  Loader loader(data.train, {recipe.preprocessing, batch_size}, order);
  std::map<std::string, Tensor> tensors;
  for (int step = 0; step < std::stoi(argv[6]); ++step) {
    const Batch batch = loader.next().value_or(Batch());
    const std::string suffix = "/" + std::to_string(step);
    tensors["images" + suffix] = batch.images;
    for (const auto& [name, target] :
         task_named("multiclass").targets(batch, data.train, std::ssize(data.class_names), {}))
      tensors[name + suffix] = target;
  }
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(argv[1], {}, entries, [&](const std::string& name) { return tensors.at(name); });
}
