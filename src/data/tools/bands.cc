#include "data/tools/bands.h"

#include <algorithm>

#include "core/error.h"
#include "data/loader/sampler.h"
#include "image/codecs/decode.h"
#include "io/file.h"

namespace resnet {

void require_fitting_bands(const Dataset& data, const Bands& bands, bool asked) {
  // Each remote one may cost a piece of its shard.
  constexpr int64_t kLocalSample = 32, kRemoteSample = 2;
  const DataSplit& split = data.train;
  const int64_t count = std::min(split.size(), split.remote_bytes > 0 ? kRemoteSample : kLocalSample);
  bool found_bands = false;
  for (int64_t i = 0; i < count && !data.synthetic; ++i) {
    const int64_t index = shuffled_index(split.size(), /*seed=*/0, i);
    int present = 0;
    try {
      present = read_header(split.source->read(index).file).bands;
    } catch (const BadImage&) {
      continue;  // whoever reads it next reports it
    } catch (const IoError&) {
      continue;
    }
    found_bands |= present > 0;
    if (present == 0 || (!bands.empty() && std::ranges::max(bands) <= present)) continue;
    fail("{}: has {} bands or channel pages; choose three of them, as with --bands {},2,1, or one",
         split.name(index), present, std::min(present, 3));
  }
  if (asked && !found_bands && count > 0)
    fail("{} and others: have no bands beyond their colours; leave --bands out", split.name(0));
}

}  // namespace resnet
