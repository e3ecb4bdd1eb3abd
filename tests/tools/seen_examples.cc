// A model that counts its images, each of which is one grey level below 180, so that a test can tell which
// examples training saw and when. Its micro-batch must be 1, and its batch divide 180.
#include <resnet/model.h>

using namespace resnet;

int main(int argc, char** argv) {
  int batch = 1;
  const auto network = [&](const Scope& scope, Value images, const ModelContext& context) {
    const auto sum = [&](const char* name, Value added) {
      const Value total = scope.variable(name, added.shape(), {}, Role::Statistic);
      scope.track_average(total, total + added, 0);
      return total;
    };
    // The red channel's normalisation, undone.
    const Value red = reduce_mean(slice(images, {0, 0, 0, 0}, {kBatch, 1, 1, 1}), {1, 2, 3});
    const Value level = cast(red * (255 * 0.229) + (255 * 0.485 + 0.5), DType::I32);
    const Value seen = reduce_sum(one_hot(level, 256), {0});
    const Value step = sum("step", scalar_like(seen, 1));
    sum("times", seen);
    sum("steps", seen * step);
    sum("first_epoch", seen * cast(less(step * batch, scalar_like(step, 179.5)), DType::F32));
    return ModelOutputs{dense(scope / "top", global_mean(images), {.units = context.classes})};
  };
  return resnet::main(
      argc, argv,
      {.name = "seen_examples", .function = network, .options = {{"ranks", &batch, "The batch."}}});
}
