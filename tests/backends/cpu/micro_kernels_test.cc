// Each micro-kernel against its portable twin and against plain loops, on seeded random shapes.
#include "backends/cpu/simd/products/micro_kernels.h"
#include "backends/cpu/everywhere.h"

#include <gmock/gmock.h>

#include <bit>
#include <cstring>
#include <memory>

#include "backends/cpu/amx_model.h"
#include "backends/cpu/simd/products/kernel_trials.h"
#include "backends/cpu/simd/runs.h"
#include "backends/cpu/simd/target.h"
#include "core/context.h"
#include "core/dtype.h"
#include "core/random.h"
#include "graph/quantization.h"

namespace resnet::cpu {
namespace {

// Operands of whole numbers, whose sums are exact in any order, or of any values that the type holds.
enum class Numbers { Whole, Any };

class RandomProduct {
 public:
  RandomProduct(const MicroKernel& kernel, uint64_t seed, Numbers numbers)
      : operand_(kernel.operand), random_({seed}) {
    const bool is_transposed = !has_integers() && seed % 3 == 0;
    // Some are made of AMX's whole tiles, and some are deeper than it takes at once.
    const bool is_even = seed % 5 == 0, is_deep = seed % 7 == 1 && operand_ != Element::I16;
    shape_ = {.rows = is_even ? 16 * (1 + random_.below(3)) : 1 + random_.below(is_deep ? 40 : 20),
              .depth = is_even ? 32 : kernel.lanes(random_.below(70) + (is_deep ? 1030 : 1)),
              .blocks = 1 + random_.below(9),
              .accumulate = seed % 2 == 0};
    shape_.a_row = is_transposed ? 1 : shape_.depth + random_.below(3);
    shape_.a_depth = is_transposed ? shape_.rows + 1 : 1;
    shape_.b_block = (shape_.depth + random_.below(2)) * kBlock;
    shape_.c_row = (shape_.blocks + random_.below(2)) * kBlock;
    is_scaled_ = has_integers() && seed % 4 < 2;

    const int largest_weight = kernel.accepts != nullptr ? kQuadLimit / 4 : INT8_MAX;
    for (int64_t i = 0; i < shape_.rows * values(); ++i) a_.push_back(draw(numbers, 0, UINT8_MAX));
    for (int64_t i = 0; i < values() * columns(); ++i)
      b_.push_back(draw(numbers, -largest_weight, largest_weight));
    for (int64_t i = 0; i < shape_.rows * shape_.c_row; ++i) c_.push_back(between(-99, 99));
    for (int64_t i = 0; i < columns(); ++i) {
      starts_.push_back(between(-99, 99));
      scales_.push_back(static_cast<float>(between(1, 99)) / 7);
    }
  }

  /// All of c, the gaps between its rows too.
  std::vector<double> by(const MicroKernel& kernel) const {
    const std::vector<float> a = packed_a();
    const std::vector<float> b = packed_b();
    std::vector<float> c;
    c.reserve(c_.size());
    for (const int value : c_)
      c.push_back(has_integers() ? std::bit_cast<float>(value) : static_cast<float>(value));
    Product product = shape_;
    product.a = a.data();
    product.b = b.data();
    product.c = c.data();
    if (is_scaled_) {
      product.starts = starts_.data();
      product.scales = scales_.data();
    }
    const auto lookahead = std::make_unique<Lookahead>();
    lookahead->spread_over(0);
    kernel.multiply(product, *lookahead);

    std::vector<double> results;
    for (int64_t i = 0; i < std::ssize(c); ++i) {
      const bool is_float = !has_integers() || (is_scaled_ && i % shape_.c_row < columns());
      results.push_back(is_float ? double{c[i]} : std::bit_cast<int32_t>(c[i]));
    }
    return results;
  }

  std::vector<double> plainly() const {
    std::vector<double> c(c_.begin(), c_.end());
    for (int64_t i = 0; i < shape_.rows; ++i) {
      for (int64_t j = 0; j < columns(); ++j) {
        double& sum = c[i * shape_.c_row + j];
        if (!shape_.accumulate) sum = 0;
        for (int64_t k = 0; k < values(); ++k) sum += double{a_[i * values() + k]} * b_[k * columns() + j];
        if (is_scaled_) sum = static_cast<float>(sum + starts_[j]) * scales_[j];
      }
    }
    return c;
  }

 private:
  bool has_integers() const { return operand_ == Element::U8 || operand_ == Element::I16; }
  int64_t values() const { return shape_.depth * values_in_lane(operand_); }
  int64_t columns() const { return shape_.blocks * kBlock; }
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }

  float draw(Numbers numbers, int lowest_byte, int highest_byte) {
    if (operand_ == Element::U8) return static_cast<float>(between(lowest_byte, highest_byte));
    if (operand_ == Element::I16) return static_cast<float>(between(-1200, 1200));
    if (numbers == Numbers::Whole) return static_cast<float>(between(-100, 100));
    return static_cast<float>(
        round_to(operand_ == Element::BF16 ? DType::BF16 : DType::F32, random_.normal()));
  }

  // Value by value, so that `pack_lanes`, which makes b, is checked against it.
  std::vector<float> packed_a() const {
    std::vector<float> lanes(shape_.rows * shape_.a_row + shape_.depth * shape_.a_depth);
    const int64_t size = bytes_of(operand_);
    for (int64_t i = 0; i < shape_.rows; ++i) {
      for (int64_t k = 0; k < values(); ++k) {
        const float value = a_[i * values() + k];
        uint32_t bits = operand_ == Element::BF16 ? to_bf16(value) : std::bit_cast<uint32_t>(value);
        if (has_integers()) bits = static_cast<int32_t>(value);
        float& lane = lanes[i * shape_.a_row + k * size / kFloatBytes * shape_.a_depth];
        std::memcpy(reinterpret_cast<char*>(&lane) + k * size % kFloatBytes, &bits, size);
      }
    }
    return lanes;
  }

  std::vector<float> packed_b() const {
    std::vector<float> lanes(shape_.blocks * shape_.b_block);
    for (int64_t block = 0; block < shape_.blocks; ++block)
      pack_lanes(operand_, &b_[block * kBlock], columns(), values(), kBlock, &lanes[block * shape_.b_block],
                 kBlock);
    return lanes;
  }

  Element operand_;
  Random random_;
  Product shape_;
  bool is_scaled_ = false;
  std::vector<float> a_, b_, scales_;
  std::vector<int32_t> c_, starts_;
};

// The table's rows for AMX, on the model of its tiles.
std::vector<MicroKernel> modelled_kernels() {
  std::vector<MicroKernel> kernels;
  for (MicroKernel kernel : micro_kernels()) {
    if (kernel.runs_here != has_amx) continue;
    kernel.runs_here = [] { return true; };
    kernel.multiply = kernel.operand == Element::U8 ? AmxProduct<AmxModel<true>>::multiply
                                                    : AmxProduct<AmxModel<false>>::multiply;
    kernels.push_back(kernel);
  }
  return kernels;
}

// Calls `check(kernel, seed)` for every micro-kernel on every instruction set that runs it.
template <class Check>
void for_each_micro_kernel(const Check& check) {
  std::vector<MicroKernel> kernels = modelled_kernels();
  kernels.insert(kernels.end(), micro_kernels().begin(), micro_kernels().end());
  for (const std::string& set : instruction_sets_to_test()) {
    use_instruction_set(set);
    for (const MicroKernel& kernel : kernels) {
      if (!kernel.runs_here()) continue;
      testing::Test::RecordProperty(set + " " + std::string(kernel.name), "checked");
      for (uint64_t seed = 0; seed < 48; ++seed) {
        SCOPED_TRACE(testing::Message() << kernel.name << " on " << set << ", seed " << seed);
        check(kernel, seed);
      }
    }
  }
}

TEST(MicroKernels, AreExactOnWholeNumbers) {
  for_each_micro_kernel([](const MicroKernel& kernel, uint64_t seed) {
    const RandomProduct product(kernel, seed, Numbers::Whole);
    ASSERT_EQ(product.by(kernel), product.plainly());
  });
}

TEST(MicroKernels, EqualTheirPortableTwins) {
  for_each_micro_kernel([](const MicroKernel& kernel, uint64_t seed) {
    const MicroKernel& twin = portable_twin(kernel.operand);
    if (twin.name == kernel.name) return;
    const RandomProduct product(kernel, seed, Numbers::Any);
    if (kernel.is_untried && kernel.operand == Element::BF16) {
      // The matrix instructions add in another order, and Arm's rounds to odd. Sums are of about 100.
      ASSERT_THAT(product.by(kernel), testing::Pointwise(testing::DoubleNear(1e-3), product.by(twin)));
    } else {
      ASSERT_EQ(product.by(kernel), product.by(twin));
    }
  });
}

TEST(MicroKernels, ThatAreUntriedPassTheirTrial) {
  KernelTrials trials;
  const std::vector<MicroKernel> modelled = modelled_kernels();
  ASSERT_EQ(modelled.size(), 2);
  for (const MicroKernel& kernel : modelled) EXPECT_TRUE(trials.allow(kernel, portable_twin(kernel.operand)));
  for (const MicroKernel& kernel : micro_kernels())
    EXPECT_TRUE(!kernel.runs_here() || trials.allow(kernel, portable_twin(kernel.operand))) << kernel.name;
}

TEST(MicroKernels, OneThatFailsItsTrialIsRefusedWithOneNotice) {
  std::vector<std::string> notices;
  const ContextScope scope(
      {.on_notice = [&](Severity, std::string_view line) { notices.emplace_back(line); }});
  MicroKernel faulty = modelled_kernels().at(0);
  faulty.multiply = [](const Product& product, Lookahead& lookahead) {
    Product without_the_edge = product;
    if (product.rows > kAmxRows) without_the_edge.rows -= product.rows % kAmxRows;
    AmxProduct<AmxModel<false>>::multiply(without_the_edge, lookahead);
  };
  KernelTrials trials;
  EXPECT_FALSE(trials.allow(faulty, portable_twin(faulty.operand)));
  EXPECT_FALSE(trials.allow(faulty, portable_twin(faulty.operand)));
  EXPECT_THAT(notices, testing::ElementsAre(testing::HasSubstr("tdpbf16ps instruction gave wrong sums")));
}

TEST(MicroKernels, ShareTheirTwinsLayout) {
  for (const MicroKernel& kernel : micro_kernels()) {
    const MicroKernel& twin = portable_twin(kernel.operand);
    EXPECT_EQ(kernel.depth_unit, twin.depth_unit) << kernel.name;
    EXPECT_TRUE(twin.runs_here() && twin.accepts == nullptr) << kernel.name;
  }
}

}  // namespace
}  // namespace resnet::cpu
