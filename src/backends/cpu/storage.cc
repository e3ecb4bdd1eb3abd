#include "backends/cpu/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backends/cpu/buffer.h"
#include "core/error.h"
#include "core/machine.h"

namespace resnet::cpu {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

bool stored_as_is(DType dtype) { return dtype == DType::F32 || dtype == DType::I32; }

std::shared_ptr<std::byte> map_huge_pages(size_t bytes) {
  const size_t mapped = bytes + kHugePage;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  void* aligned = start;
  size_t space = mapped;
  std::align(kHugePage, bytes, aligned, space);
  madvise(aligned, bytes, MADV_HUGEPAGE);  // only advice: small pages work too
  return {static_cast<std::byte*>(aligned), [=](std::byte*) { munmap(start, mapped); }};
}

std::shared_ptr<std::byte> allocate_lines(size_t bytes) {
  auto* data = static_cast<std::byte*>(std::aligned_alloc(kBlockBytes, bytes));
  if (data != nullptr) std::memset(data, 0, bytes);
  return {data, std::free};
}

}  // namespace

Storage::Storage(int64_t bytes) : bytes_(bytes) {
  const size_t whole_lines = round_up(std::max<int64_t>(bytes, 1), kBlockBytes);
  data_ = whole_lines >= kHugePage ? map_huge_pages(whole_lines) : allocate_lines(whole_lines);
  if (!data_) {
    fail("the system refused {} of memory; use a smaller --micro_batch_size or --batch_size",
         format_bytes(bytes));
  }
}

void import_elements(const Tensor& from, Range elements, Pointer to) {
  if (stored_as_is(from.dtype()) || to.element() == Element::U8) {
    const int64_t size = bytes_of(to.element());
    std::ranges::copy(from.bytes().subspan(elements.begin * size, elements.size() * size),
                      (to + elements.begin).as<std::byte>());
  } else if (from.dtype() == DType::U8) {
    std::ranges::copy(from.values<uint8_t>().subspan(elements.begin, elements.size()),
                      to.as<float>() + elements.begin);
  } else {
    for (int64_t i = elements.begin; i < elements.end; ++i)
      to.as<float>()[i] = static_cast<float>(from.at(i));
  }
}

void import_tensor(const Tensor& from, float* to) { import_elements(from, {0, from.size()}, to); }

Tensor export_tensor(const float* from, DType dtype, const Shape& shape) {
  Tensor to(dtype, shape);
  if (stored_as_is(dtype)) {
    std::memcpy(to.bytes().data(), from, to.bytes().size());
  } else {
    for (int64_t i = 0; i < to.size(); ++i) to.set(i, from[i]);
  }
  return to;
}

}  // namespace resnet::cpu
