#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// Something that a pickle describes. Objects may be shared, and may hold themselves.
struct PickleObject {
  enum class Kind {
    None,
    Integer,     ///< also True and False
    Text,        ///< also bytes
    Sequence,    ///< a tuple, list or set
    Dictionary,  ///< its `items` are a key, its value, the next key, and so on
    Global,      ///< a class or function, whose `text` is such as "collections.OrderedDict"
    Call,        ///< what `function` would make of `argument`, and the `items` then put into that
    Persistent,  ///< a reference, described by `argument`, to something outside the pickle
    Other,       ///< a float, or an integer of more than 64 bits
  };
  Kind kind = Kind::None;
  bool has_state = false;  ///< Python would go on to set its attributes
  int64_t integer = 0;
  std::string text;
  std::vector<const PickleObject*> items;
  const PickleObject* function = nullptr;
  const PickleObject* argument = nullptr;
};

/// One of Python's binary pickles (protocols 1 to 5), as data. Nothing is imported or called.
class Pickle {
 public:
  /// Is told the name of each function or class that Python would call, and may throw.
  using CallCheck = void (*)(const std::string& name);

  static constexpr size_t kMaxObjects = 1'000'000;  ///< also of the memo and the stack
  static constexpr size_t kMaxNesting = 1000;
  static constexpr size_t kMaxNameBytes = 200;

  /// Takes one pickle off the front of `bytes`. Throws Error if it is damaged or passes a limit. Time and
  /// memory are in proportion to the bytes, since a shared object is never copied.
  Pickle(std::string_view& bytes, CallCheck check);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleObject& root() const { return *root_; }
  const std::deque<PickleObject>& objects() const { return objects_; }

 private:
  std::deque<PickleObject> objects_;
  const PickleObject* root_;
};

}  // namespace resnet
