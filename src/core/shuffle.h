#pragma once

#include <iterator>
#include <utility>

#include "core/random.h"

namespace resnet {

/// Fisher and Yates's. Unlike std::shuffle, it gives the same order with every standard library.
template <class Items>
void shuffle(Items& items, Random& random) {
  for (int64_t left = std::ssize(items); left > 1; --left)
    std::swap(items[left - 1], items[random.below(left)]);
}

}  // namespace resnet
