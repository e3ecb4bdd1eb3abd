#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

namespace resnet::serve {

/// Takes the long, plain strings out of a JSON text, and hands them back as a parser meets their places. The
/// parser goes by single characters, and would take longer over a photo in base64 than its decoder does.
class LongStrings {
 public:
  /// `json` must outlive it, and need not be valid.
  explicit LongStrings(std::string_view json);

  /// The text with those strings empty.
  std::string_view rest() const { return rest_.empty() ? json_ : rest_; }
  /// Call it for every key and string of `rest`, in order.
  void restore(std::string& parsed);
  /// How many characters have been restored.
  size_t restored() const { return restored_; }

 private:
  struct Taken {
    int64_t number;  ///< among all strings
    std::string_view text;
  };

  std::string_view json_;
  std::string rest_;
  std::deque<Taken> taken_;
  int64_t parsed_ = 0;
  size_t restored_ = 0;
};

}  // namespace resnet::serve
