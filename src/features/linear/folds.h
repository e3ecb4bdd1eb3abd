#pragma once

#include <vector>

#include "core/matrix.h"
#include "data/split.h"

namespace resnet {

inline constexpr int kFolds = 5;

/// Each example's fold. Classes are spread evenly, and copies and groups stay together. So do
/// near-duplicates, if there are `features`, a row for each example. It does not depend on the examples'
/// order if they have keys.
std::vector<int> assign_folds(const DataSplit& examples, Matrix features = {}, int threads = 0);

/// The places of about `most_examples`, ascending, in which the classes keep their shares. With one class to
/// an example, they are of at most `most_classes` classes. It goes by content, so a few more examples change
/// it little.
std::vector<int64_t> steady_sample(const DataSplit& examples, int64_t most_examples, int64_t most_classes);

}  // namespace resnet
