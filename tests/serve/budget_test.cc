#include "serve/budget.h"

#include <gtest/gtest.h>

#include <future>
#include <optional>

namespace resnet::serve {
namespace {

using namespace std::chrono_literals;

TEST(Budget, SharesAddUpToTheTotalAndNoFurther) {
  Budget budget(10);
  Budget::Share first(budget);
  EXPECT_TRUE(first.try_add(3));
  {
    Budget::Share second(budget);
    EXPECT_TRUE(second.try_add(2));
    EXPECT_FALSE(second.try_add(6));
    EXPECT_FALSE(second.try_add(INT64_MAX));
    EXPECT_TRUE(second.try_add(5));
    EXPECT_EQ(budget.used(), 10);
  }
  EXPECT_EQ(budget.used(), 3);
}

TEST(Budget, AddWaitsUntilEnoughIsGivenBack) {
  Budget budget(10);
  std::optional<Budget::Share> held(std::in_place, budget);
  held->add(4);
  std::future<int64_t> used_when_admitted = std::async(std::launch::async, [&] {
    Budget::Share share(budget);
    share.add(7);
    return budget.used();
  });
  EXPECT_EQ(used_when_admitted.wait_for(50ms), std::future_status::timeout);
  held.reset();
  EXPECT_EQ(used_when_admitted.get(), 7);
}

}  // namespace
}  // namespace resnet::serve
