#pragma once

#include <cstddef>
#include <cstdint>

namespace resnet::cpu {

/// How memory holds a value. F32 also stands for any other four bytes, such as an I32 or a product's lane.
enum class Element { F32, BF16, I16, U8 };

constexpr int64_t bytes_of(Element element) {
  if (element == Element::F32) return 4;
  return element == Element::U8 ? 1 : 2;
}

inline constexpr int64_t kFloatBytes = bytes_of(Element::F32);

/// How many fit in the four bytes of a vector's lane.
constexpr int64_t values_in_lane(Element element) { return kFloatBytes / bytes_of(element); }

/// The upper half of a float.
enum class Bf16 : uint16_t {};

/// A pointer whose type is known only at run time.
class Pointer {
 public:
  Pointer() = default;
  Pointer(float* floats) : address_(reinterpret_cast<std::byte*>(floats)) {}
  Pointer(Element element, void* address) : element_(element), address_(static_cast<std::byte*>(address)) {}

  Element element() const { return element_; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(address_);
  }

  Pointer operator+(int64_t count) const { return {element_, address_ + count * bytes_of(element_)}; }
  Pointer& operator+=(int64_t count) { return *this = *this + count; }

 private:
  Element element_ = Element::F32;
  std::byte* address_ = nullptr;
};

}  // namespace resnet::cpu
