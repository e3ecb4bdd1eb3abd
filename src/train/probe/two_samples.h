#pragma once

#include <span>

#include "core/matrix.h"

namespace resnet {

/// How surely two sets of examples differ, in standard errors: about 0 if they are drawn alike, or if either
/// has fewer than two. It is the unbiased maximum mean discrepancy (Gretton et al. 2012).
/// `similarities` is a symmetric matrix of dot products, which the sets index. Two examples with the same one
/// of `keys` are copies or of one group, and their likeness counts for nothing. `keys` may be empty.
double two_sample_score(const Matrix& similarities, std::span<const uint64_t> keys,
                        std::span<const int64_t> first, std::span<const int64_t> second);

}  // namespace resnet
