#include "backends/cpu/simd/whole_winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/whole_winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

using hn::Add;
using hn::ShiftLeft;
using hn::Sub;

using WordTag = hn::CappedTag<int16_t, kWordsAtOnce>;
using Words = hn::Vec<WordTag>;

constexpr int kTile = 4;
constexpr int kSide = kTile + 2;

// The gain of both dimensions is 4 * 225.
constexpr int kEvenGainBits = 2;
constexpr uint32_t kInverseOfOddGain = 0x87654321;
static_assert(kInverseOfOddGain * 225 == 1);

HWY_INLINE Words twice(Words x) { return Add(x, x); }
HWY_INLINE Words thrice(Words x) { return hn::Mul(x, hn::Set(WordTag(), 3)); }

HWY_INLINE void transform_words(const Words* d, Words* r) {
  const Words odd = Sub(d[1], d[3]), even = Sub(d[4], d[2]);
  const Words sum = Add(even, odd), difference = Sub(even, odd);
  r[0] = Add(twice(Add(Sub(d[0], d[2]), sum)), odd);
  r[1] = Sub(twice(difference), thrice(Add(d[2], d[3])));
  r[2] = Add(twice(sum), thrice(Sub(d[2], d[3])));
  r[3] = Add(even, difference);
  r[4] = Add(sum, odd);
  r[5] = Sub(twice(Sub(Sub(d[5], d[3]), difference)), even);
}

HWY_INLINE void restore_sums(const Integers* m, Integers* y) {
  const Integers even = Add(m[1], m[2]), odd = Sub(m[1], m[2]);
  y[0] = Add(Add(m[0], even), Add(m[3], ShiftLeft<3>(m[4])));
  y[1] = Add(odd, Sub(ShiftLeft<1>(m[3]), ShiftLeft<2>(m[4])));
  y[2] = Add(even, Add(ShiftLeft<2>(m[3]), ShiftLeft<1>(m[4])));
  y[3] = Add(Add(m[5], odd), Sub(ShiftLeft<3>(m[3]), m[4]));
}

// Neighbouring tiles share columns, so the columns are transformed once for the whole row of tiles.
void transform_levels(const Source& levels, const uint8_t* outside, const TileRow& row,
                      const Transformed& given_to) {
  constexpr int64_t kMostColumns = kLongestTileRow * kTile + 2;
  const Transformed to = given_to;  // which no store can change
  const int64_t channels = levels.channels;
  const int64_t span = row.count * kTile + 2;
  const uint8_t* pixels[kMostColumns][kSide];
  for (int64_t y = 0; y < kSide; ++y) {
    const int64_t line = row.top + y;
    for (int64_t x = 0, column = row.left; x < span; ++x, ++column) {
      const bool is_inside = line >= 0 && line < row.height && column >= 0 && column < row.width;
      const int64_t pixel = (row.image * row.height + line) * row.width + column;
      pixels[x][y] = is_inside ? levels.x->data_as<uint8_t>() + pixel * channels : outside;
    }
  }

  Words columns[kMostColumns][kSide];
  for (int64_t c = 0; c < channels; c += hn::MaxLanes(WordTag())) {
    for (int64_t x = 0; x < span; ++x) {
      Words column[kSide];
      RESNET_UNROLLED
      for (int y = 0; y < kSide; ++y)
        column[y] = hn::PromoteTo(WordTag(), hn::LoadU(hn::Rebind<uint8_t, WordTag>(), pixels[x][y] + c));
      transform_words(column, columns[x]);
    }
    for (int y = 0; y < kSide; ++y) {
      for (int64_t t = 0; t < row.count; ++t) {
        Words line[kSide], points[kSide];
        RESNET_UNROLLED
        for (int x = 0; x < kSide; ++x) line[x] = columns[t * kTile + x][y];
        transform_words(line, points);
        int16_t* first = to.data.as<int16_t>() + y * kSide * to.point_stride + t * to.tile_stride + c;
        RESNET_UNROLLED
        for (int x = 0; x < kSide; ++x) hn::StoreU(points[x], WordTag(), first + x * to.point_stride);
      }
    }
  }
}

void restore_whole_outputs(int64_t count, int64_t blocks, const Transformed& from, const int32_t* starts,
                           const float* scales, float* to) {
  const int64_t pixel = blocks * kBlock;
  const int64_t point_stride = from.point_stride;
  const Integers inverse = splat_integer(static_cast<int32_t>(kInverseOfOddGain));
  for (int64_t t = 0; t < count; ++t, to += kTile * pixel) {
    for (int64_t c = 0; c < pixel; c += kLanes) {
      const float* point =
          from.data.as<float>() + t * from.tile_stride + c / kBlock * from.block_stride + c % kBlock;
      Integers rows[kSide][kTile];
      RESNET_UNROLLED
      for (Integers* restored : rows) {
        Integers row[kSide];
        RESNET_UNROLLED
        for (int x = 0; x < kSide; ++x, point = stepped(point, point_stride)) row[x] = load_integers(point);
        restore_sums(row, restored);
      }
      const Integers start = hn::LoadU(IntegerTag(), starts + c);
      const Vec scale = load(scales + c);
      RESNET_UNROLLED
      for (int x = 0; x < kTile; ++x) {
        Integers column[kSide], results[kTile];
        RESNET_UNROLLED
        for (int y = 0; y < kSide; ++y) column[y] = rows[y][x];
        restore_sums(column, results);
        float* result = stepped(to, x * pixel + c);
        RESNET_UNROLLED
        for (int y = 0; y < kTile; ++y, result = stepped(result, count * kTile * pixel)) {
          const Integers sum = hn::ShiftRight<kEvenGainBits>(hn::Mul(results[y], inverse));
          store(hn::Mul(hn::ConvertTo(Tag(), Add(sum, start)), scale), result);
        }
      }
    }
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(transform_levels);
HWY_EXPORT(restore_whole_outputs);

void transform_levels(const Source& levels, const uint8_t* outside, const TileRow& row,
                      const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_levels)(levels, outside, row, to);
}

void restore_whole_outputs(int64_t count, int64_t blocks, const Transformed& from, const int32_t* starts,
                           const float* scales, float* to) {
  HWY_DYNAMIC_DISPATCH(restore_whole_outputs)(count, blocks, from, starts, scales, to);
}

}  // namespace resnet::cpu
#endif
