// A model with every optional part of the library's interface, which prints what its hook is told.
#include <resnet/model.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <stdexcept>

namespace {

using namespace resnet;

// Class 0 is dark, and class 1 bright.
Examples greys(int count, const int& failing) {
  Examples examples;
  for (int index = 0; index < count; ++index) examples.labels.push_back(index % 2);
  examples.read = [&failing](int64_t index) {
    if (index == failing) throw std::runtime_error("the database is away");
    Tensor pixels(DType::U8, {8, 8, 1});
    std::ranges::fill(pixels.values<uint8_t>(), index % 2 * 100 + index % 50);
    return InputImage{.pixels = pixels};
  };
  return examples;
}

}  // namespace

int main(int argc, char** argv) {
  int stop_at = -1, failing = -1;
  double penalty = 0;
  const auto network = [&](const Scope& scope, Value images, const ModelContext& context) {
    const Value logits =
        dense(scope / "top", flatten(images), {.units = context.classes, .initializer = Initializer()});
    return ModelOutputs{.logits = logits, .penalty = scalar_like(logits, penalty)};
  };
  const auto hook = [&](Event& event) {
    std::cerr << (event.kind == Event::Kind::Step ? "hook step " : "hook evaluation ") << event.step;
    for (const auto& [name, value] : event.values) std::cerr << ' ' << name << '=' << value;
    std::cerr << '\n';
    event.stop = event.step == stop_at;
  };
  std::map<std::string, std::string> defaults = {
      {"learning_rate", "0.002"}, {"label_smoothing", "0"}, {"train_steps", "60"}};
  const char* further = std::getenv("CUSTOM_DEFAULTS");  // as in "a=1 b=2"
  std::istringstream pairs(further != nullptr ? further : "");
  for (std::string pair; pairs >> pair;)
    defaults[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  return resnet::main(
      argc, argv,
      {.name = "custom_parts",
       .function = network,
       .input =
           [&](const InputContext&) {
             return Input{{"dark", "bright"}, greys(200, failing), greys(7, failing)};
           },
       .loss = [](Value logits,
                  Value targets) { return reduce_sum((logits - targets) * (logits - targets), {1}); },
       .metrics = {{"mean_label", [](std::span<const float>, int label) { return label; }}},
       .hooks = {hook},
       .options = {{"stop_at", &stop_at, "The hook's last step."},
                   {"failing", &failing, "An example that cannot be read."},
                   {"penalty", &penalty, "Added to the loss."}},
       .defaults = defaults});
}
