#pragma once

#include <vector>

#include "core/matrix.h"

/// Which images to show. Each function gives at most `count` of the `candidates`, which are rows of
/// `features`.
namespace resnet::label {

using Images = std::vector<int64_t>;

/// The nearest to each centre of as many clusters, so that together they cover all kinds. Of very many
/// candidates, the first are clustered.
Images cluster_centres(const Matrix& features, Images candidates, int64_t count);

/// Those with small `margins`, and unlike each other.
Images least_sure(const Matrix& features, Images candidates, std::span<const float> margins, int64_t count);

/// The nearest to `image` first. Rows have length 1.
Images most_like(const Matrix& features, Images candidates, int64_t image, int64_t count);

}  // namespace resnet::label
