#include "image/codecs/jpeg_huffman.h"

// jpeglib.h needs FILE, and jpegint.h needs jpeglib.h.
// clang-format off
#include <cstdio>
#include <jpeglib.h>
#include <jpegint.h>
// clang-format on

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <numeric>
#include <string>
#include <vector>

#include "image/image.h"

namespace resnet {
namespace {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] void fail_damaged() { throw BadImage("the JPEG file is cut short or damaged"); }

/// The place in a block of each coefficient in the file's order. Those past the end go to the last, as in
/// libjpeg.
constexpr auto kPlaces = [] {
  std::array<uint8_t, 2 * DCTSIZE2> places = {};
  places.fill(DCTSIZE2 - 1);
  int next = 0;
  for (int diagonal = 0; diagonal < 2 * DCTSIZE - 1; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 == 1 ? step : diagonal - step;
      if (row < DCTSIZE && diagonal - row < DCTSIZE) places[next++] = row * DCTSIZE + diagonal - row;
    }
  }
  return places;
}();

/// What a code and the sign after it say, so that one look-up and one shift pass both the code and its value.
struct Symbol {
  uint8_t bits = 0;     ///< of both; 0 in a table that is too narrow to tell
  uint8_t advance = 0;  ///< in the block, and past its end for the last
  uint16_t bias = 0;    ///< which, added to those bits, gives the value
};

class CodeTable {
 public:
  /// libjpeg has checked that the codes fit their lengths.
  CodeTable(const JHUFF_TBL& table, bool ac) {
    uint32_t start = 0;  // the code, at the top of kWidest bits
    const uint8_t* meaning = table.huffval;
    for (int length = 1; length <= 16; ++length) {
      for (int i = 0; i < table.bits[length]; ++i, ++meaning) {
        const int size = *meaning & 15;
        const bool ends_block = ac && size == 0 && *meaning != 0xF0;
        Symbol symbol = {static_cast<uint8_t>(length + size),
                         static_cast<uint8_t>(ends_block ? DCTSIZE2 : (*meaning >> 4) + 1)};
        const uint32_t code = start >> (kWidest - length) << size;
        const int told = size == 0 ? length : length + 1;
        // A value that begins with a 0 is negative.
        for (int sign = size == 0 ? 1 : 0; sign < 2; ++sign, start += 1 << (kWidest - told)) {
          symbol.bias = (sign == 0 ? 1 - (1U << size) : 0) - code;
          if (length < kNarrow) {
            std::fill_n(&narrow_[start >> (kWidest - kNarrow)], 1 << (kNarrow - told), symbol);
            std::fill_n(&narrow_bits_[start >> (kWidest - kNarrow)], 1 << (kNarrow - told), symbol.bits);
          } else {
            if (wide_.empty()) first_wide_ = start;
            wide_.insert(wide_.end(), 1 << (kWidest - told), symbol);
          }
        }
      }
    }
  }

  /// Of the code at the top of `window`.
  Symbol find(uint64_t window) const {
    const uint64_t top = window >> (64 - kNarrow);
    if (const uint8_t bits = narrow_bits_[top]; bits != 0) [[likely]]
      return {bits, narrow_[top].advance, narrow_[top].bias};
    const uint64_t index = (window >> (64 - kWidest)) - first_wide_;
    if (index >= wide_.size()) fail_damaged();
    return wide_[index];
  }

 private:
  static constexpr int kNarrow = 11, kWidest = 17;

  // Each symbol waits for the last one's bits, and a load with no scale or offset is a cycle sooner.
  std::array<uint8_t, 1 << kNarrow> narrow_bits_ = {};
  std::array<Symbol, 1 << kNarrow> narrow_;
  std::vector<Symbol> wide_;  // the long codes, which come last and take little of the range
  uint32_t first_wide_ = 0;
};

/// Most files of a data set have the same tables, so each thread keeps the last few.
std::shared_ptr<const CodeTable> table_for(const JHUFF_TBL& codes, bool ac) {
  constexpr size_t kKept = 8;
  thread_local std::deque<std::pair<std::string, std::shared_ptr<const CodeTable>>> kept;
  std::string key(codes.bits + 1, std::end(codes.bits));
  key.append(codes.huffval, codes.huffval + std::accumulate(codes.bits + 1, std::end(codes.bits), 0));
  key += ac ? 'a' : 'd';
  for (const auto& [known, table] : kept) {
    if (known == key) return table;
  }
  if (kept.size() == kKept) kept.pop_front();
  return kept.emplace_back(key, std::make_shared<CodeTable>(codes, ac)).second;
}

/// Reads without a branch, from bytes that have been unstuffed and padded.
struct BitReader {
  explicit BitReader(const uint8_t* start = nullptr) : next(start) {}

  void refill() {
    uint64_t bytes = 0;
    std::memcpy(&bytes, next, sizeof bytes);
    window |= __builtin_bswap64(bytes) >> held;
    next += (63 - held) / 8;
    held |= 56;
  }

  /// A symbol takes at most 31 bits, so the next code is always in the window, and need not wait for the
  /// refill.
  [[gnu::always_inline]] JCOEF read(const CodeTable& table, int64_t& index) {
    const Symbol symbol = table.find(window);
    refill();
    const uint64_t both = window >> (64 - symbol.bits);
    window <<= symbol.bits;
    held -= symbol.bits;
    index += symbol.advance;
    return static_cast<JCOEF>(both + symbol.bias);
  }

  bool has_passed(const uint8_t* end) const { return 8 * (next - end) > static_cast<int64_t>(held); }

  const uint8_t* next;
  uint64_t window = 0, held = 0;
};

class ScanDecoder {
 public:
  /// Copies the scan without its stuffed zeros, and notes where each restart interval ends.
  /// False unless the markers are just those that the header promises.
  bool load(const jpeg_decompress_struct& info) {
    constexpr size_t kLongestUnit =
        D_MAX_BLOCKS_IN_MCU * DCTSIZE2 * 4 + 16;  // which is read before any check
    const uint8_t* in = info.src->next_input_byte;
    const uint8_t* const end = in + info.src->bytes_in_buffer;
    bytes_.reserve(info.src->bytes_in_buffer + kLongestUnit);
    for (bool more = true; more;) {
      const auto* mark = static_cast<const uint8_t*>(std::memchr(in, 0xFF, end - in));
      if (mark == nullptr || mark + 1 == end || mark[1] == 0xFF) return false;
      const bool stuffed = mark[1] == 0;
      bytes_.insert(bytes_.end(), in, stuffed ? mark + 1 : mark);
      more = stuffed || mark[1] == JPEG_RST0 + ends_.size() % 8;
      if (!stuffed) ends_.push_back(bytes_.size());
      in = mark + 2;
    }
    bytes_.resize(bytes_.size() + kLongestUnit);
    const size_t units = size_t{info.MCUs_per_row} * info.MCU_rows_in_scan;
    interval_ = info.restart_interval > 0 ? info.restart_interval : units;
    return ends_.size() == (units + interval_ - 1) / interval_;
  }

  void build_tables(const jpeg_decompress_struct& info) {
    for (int i = 0; i < info.blocks_in_MCU; ++i) {
      const int component = info.MCU_membership[i];
      const int dc = info.cur_comp_info[component]->dc_tbl_no;
      const int ac = info.cur_comp_info[component]->ac_tbl_no;
      if (!dc_[dc]) dc_[dc] = table_for(*info.dc_huff_tbl_ptrs[dc], false);
      if (!ac_[ac]) ac_[ac] = table_for(*info.ac_huff_tbl_ptrs[ac], true);
      blocks_.push_back({dc_[dc].get(), ac_[ac].get(), component});
    }
  }

  /// `out` holds zeros, or is null in rows that are skipped.
  [[gnu::always_inline]] void decode_unit(JBLOCKROW* out) {
    if (units_left_ == 0) restart();
    --units_left_;
    BitReader reader = reader_;
    for (size_t i = 0; i < blocks_.size(); ++i) {
      const auto [dc, ac, component] = blocks_[i];
      int64_t index = -1;
      means_[component] = static_cast<JCOEF>(means_[component] + reader.read(*dc, index));
      if (out == nullptr) {
        while (index < DCTSIZE2 - 1) reader.read(*ac, index);
        continue;
      }
      JCOEF* block = *out[i];
      block[0] = means_[component];
      while (index < DCTSIZE2 - 1) {
        const JCOEF value = reader.read(*ac, index);
        block[kPlaces[index]] = value;
      }
    }
    if (reader.has_passed(bytes_.data() + ends_[intervals_begun_ - 1])) fail_damaged();
    reader_ = reader;
  }

 private:
  struct Block {
    const CodeTable* dc;
    const CodeTable* ac;
    int component;
  };

  void restart() {
    if (intervals_begun_ == ends_.size()) fail_damaged();
    reader_ = BitReader(bytes_.data() + (intervals_begun_ == 0 ? 0 : ends_[intervals_begun_ - 1]));
    reader_.refill();
    ++intervals_begun_;
    units_left_ = interval_;
    means_ = {};
  }

  std::vector<uint8_t> bytes_;
  std::vector<size_t> ends_;
  std::array<std::shared_ptr<const CodeTable>, NUM_HUFF_TBLS> dc_, ac_;
  std::vector<Block> blocks_;
  std::array<JCOEF, MAX_COMPS_IN_SCAN> means_ = {};
  BitReader reader_;
  size_t interval_ = 0, units_left_ = 0, intervals_begun_ = 0;
};

[[gnu::always_inline]] inline boolean decode_unit(j_decompress_ptr info, JBLOCKROW* out) {
  static_cast<ScanDecoder*>(info->client_data)->decode_unit(out);
  return TRUE;
}

#ifdef __x86_64__
// Its shifts take their count from any register, which makes the loop shorter.
[[gnu::target("bmi2")]] boolean decode_unit_with_bmi2(j_decompress_ptr info, JBLOCKROW* out) {
  return decode_unit(info, out);
}
#endif

}  // namespace

std::shared_ptr<void> use_fast_huffman(jpeg_decompress_struct& info) {
  if (jpeg_has_multiple_scans(&info) || info.arith_code || info.unread_marker != 0) return nullptr;
  const auto decoder = std::make_shared<ScanDecoder>();
  if (!decoder->load(info)) return nullptr;
  decoder->build_tables(info);
  info.client_data = decoder.get();
  info.entropy->decode_mcu = decode_unit;
#ifdef __x86_64__
  if (__builtin_cpu_supports("bmi2")) info.entropy->decode_mcu = decode_unit_with_bmi2;
#endif
  return decoder;
}

}  // namespace resnet
