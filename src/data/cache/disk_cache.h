#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace resnet {

/// What was learnt by reading data through, kept in the cache folder for the next start.
/// The cache only saves time: a file that is missing or damaged reads as empty, and one that cannot be
/// written costs a notice.
class CacheEntry {
 public:
  /// `subject` is whatever tells this entry from others, the version of its layout included.
  explicit CacheEntry(std::string_view subject);

  /// Given `run_folder`, both use the copy there instead, which other machines can find.
  std::string read(const std::string& run_folder = {}) const;
  void write(std::string content, const std::string& run_folder = {}) const;

 private:
  std::string path(const std::string& run_folder) const;

  std::string name_;
};

/// Lays plain values end to end, for `Unpacker`. A list is preceded by its length.
struct Packer {
  std::string bytes;

  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <class List>
  void put_list(const List& list) {
    put(list.size());
    bytes.append(reinterpret_cast<const char*>(list.data()), list.size() * sizeof list[0]);
  }
};

/// Past the end, it gives default values and empty lists.
struct Unpacker {
  std::string_view bytes;

  template <class T>
  T take() {
    T value{};
    if (bytes.size() >= sizeof value) std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    bytes.remove_prefix(std::min(bytes.size(), sizeof value));
    return value;
  }
  template <class List>
  List take_list() {
    using Item = typename List::value_type;
    const auto length = take<size_t>();
    List list(std::min(length, bytes.size() / sizeof(Item)), Item{});
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(list.data()), list.size() * sizeof(Item)));
    return list;
  }
};

}  // namespace resnet
