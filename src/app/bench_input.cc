#include "app/bench_input.h"

#include <fmt/core.h>

#include <chrono>

#include "app/console.h"
#include "core/machine.h"
#include "data/loader/loader.h"
#include "train/recipes.h"

namespace resnet {

void InputBench::add_to(Flags& flags) {
  flags.heading("The loader alone");
  flags.add("input_only", input_only, "Time reading, decoding and augmenting --data_dir, with no model.")
      .prominent();
  flags.add("recipe", recipe, "Whose augmentation to time.").choices(recipe_names());
  flags.add("reduced_decoding", reduced_decoding,
            "Off, the fast recipe decodes JPEGs at full scale and accuracy.");
}

void InputBench::run(const DataFlags& data, std::optional<int64_t> batch_size, std::optional<int64_t> steps,
                     bool json) const {
  const Dataset dataset = open_training_data(data.options);
  InputRecipe input = input_recipe(recipe, model_input_shape(dataset, data.options.image_size),
                                   dataset.image_shape, resize_mode_named(data.resize_mode));
  input.augmentation.flip &= data.random_flip;
  input.augmentation.reduced_decoding &= reduced_decoding;
  const int64_t batch = batch_size.value_or(32);
  print_status(fmt::format("Timing the loader on {} images from {}, at {} pixels, batch {}.",
                           dataset.train.size(), dataset.kind, input.preprocessing.shape().height, batch));

  // The clock starts with the loader, so that no batch is made ahead of it.
  const Clock::time_point start = Clock::now();
  const auto seconds = [&] { return std::chrono::duration<double>(Clock::now() - start).count(); };
  Loader loader(dataset.train, {input.preprocessing, batch, data.loader_threads},
                {.augmentation = input.augmentation, .max_bad_fraction = data.max_bad_fraction});
  int64_t done = 0;
  for (; steps ? done < *steps : seconds() < 5; ++done) loader.next();
  const double speed = static_cast<double>(done * batch) / seconds();

  const int64_t memory = peak_resident_memory();
  if (json) {
    print_line(JsonObject()
                   .number("images_per_second", speed)
                   .integer("peak_memory_bytes", memory)
                   .integer("steps", done)
                   .boolean("synthetic", dataset.synthetic)
                   .str());
  } else {
    print_line(
        fmt::format("{:.0f} images/s over {} batches; peak memory {}", speed, done, format_bytes(memory)));
  }
}

}  // namespace resnet
