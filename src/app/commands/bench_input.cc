#include "app/commands/bench_input.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "core/machine.h"
#include "data/loader/loader.h"
#include "settings/recipes.h"
#include "train/config/input.h"

namespace resnet {

void InputBench::add_to(Flags& flags) {
  flags.heading("The loader alone");
  flags.add("input_only", input_only, "Time reading, decoding and augmenting --data_dir, with no model.")
      .prominent();
  flags.add("recipe", recipe, "Whose augmentation to time.").choices(recipe_names());
  flags.add("reduced_decoding", reduced_decoding,
            "Off, the fast recipe decodes JPEGs at full scale and accuracy.");
}

void InputBench::run(const DataOptions& data, const TrainConfig& config, std::optional<int64_t> batch_size,
                     std::optional<int64_t> steps, bool json) const {
  const Dataset dataset = open_training_data(data);
  InputRecipe input =
      input_recipe(recipe_named(recipe).input_style, model_input_shape(dataset, config.image_size),
                   dataset.image_shape, resize_mode_named(config.resize_mode.value_or("crop")));
  input.preprocessing.pixel_rules = {.range = data.pixel_range, .bands = data.bands};
  input.augmentation = augmentation_as_asked(input.augmentation, config, input.preprocessing.shape());
  input.augmentation.reduced_decoding &= reduced_decoding;
  const int64_t batch = batch_size.value_or(32);
  print_status(fmt::format("Timing the loader on {} images from {}, at {} pixels, batch {}.",
                           dataset.train.size(), dataset.kind, input.preprocessing.shape().height, batch));

  // The clock starts with the loader, so that no batch is made ahead of it.
  const Clock::time_point start = Clock::now();
  Loader loader(dataset.train, {input.preprocessing, batch, config.loader_threads.value()},
                {.augmentation = input.augmentation, .max_bad_fraction = config.max_bad_fraction.value()});
  int64_t done = 0;
  for (; steps ? done < *steps : seconds_since(start) < 5; ++done) loader.next();
  const double speed = static_cast<double>(done * batch) / seconds_since(start);

  const int64_t memory = peak_resident_memory();
  if (json) {
    print_json({{"images_per_second", speed},
                {"peak_memory_bytes", memory},
                {"steps", done},
                {"synthetic", dataset.synthetic}});
  } else {
    print_line(
        fmt::format("{:.0f} images/s over {} batches; peak memory {}", speed, done, format_bytes(memory)));
  }
}

}  // namespace resnet
