#include "serve/budget.h"

#include <gtest/gtest.h>

#include <future>
#include <optional>

#include "serve/refusal.h"
#include "serve/reply_buffer.h"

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

Code refusal_of(ReplyBuffer& reply, size_t bytes) {
  try {
    reply.append(std::string(bytes, 'x'));
    return Code::Ok;
  } catch (const Refusal& refusal) {
    return refusal.code();
  }
}

TEST(ReplyBuffer, CountsWhatItAllocatesAndSaysWhetherTryingAgainHelps) {
  Budget budget(100'000);
  Budget::Share first(budget), second(budget);
  ReplyBuffer large(first), other(second);
  EXPECT_EQ(refusal_of(large, 30'000), Code::Ok);
  EXPECT_EQ(refusal_of(large, 30'000), Code::Ok);
  EXPECT_EQ(budget.used(), 60'000);
  EXPECT_EQ(refusal_of(other, 50'000), Code::ResourceExhausted);
  EXPECT_EQ(refusal_of(other, 100'001), Code::InvalidArgument);
  EXPECT_EQ(refusal_of(other, 100), Code::Ok);
  EXPECT_EQ(budget.used(), 60'000);
}

}  // namespace
}  // namespace resnet::serve
