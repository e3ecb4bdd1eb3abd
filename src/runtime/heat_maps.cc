#include "runtime/heat_maps.h"

#include "image/heat_map.h"

namespace resnet {

HeatMap make_heat_map(Predictor& predictor, const Example& example, int index, int max_side) {
  constexpr int kQuality = 88;
  const Preprocessing& preprocessing = predictor.model().preprocessing;
  Tensor input = predictor.make_batch(1);
  Image photo;
  ImageShape original;
  if (example.pixels) {
    preprocess(*example.pixels, preprocessing, input.bytes());
    photo = shrunk(*example.pixels, max_side);
    original = example.pixels->shape();
  } else {
    preprocess(example.file, preprocessing, input.bytes());
    photo = decode_shrunk(example.file, max_side, preprocessing.pixel_rules);
    original = read_header(example.file).shape;
  }
  const Tensor batch = predictor.evidence(input, {index});
  const Tensor evidence = batch.reshaped({batch.shape()[1], batch.shape()[2]});
  const Image drawn = draw_heat_map(photo, original, evaluation_view(original, preprocessing), evidence,
                                    predictor.task().heat_range(predictor.model()));
  return {evidence, encode_jpeg(drawn, kQuality)};
}

}  // namespace resnet
