// A pickle is a program for a stack machine. This one builds descriptions where Python's builds objects.
#include "formats/pickle.h"

#include <map>

#include "core/error.h"
#include "io/text.h"

namespace resnet {
namespace {

using Kind = PickleObject::Kind;

/// A digit at the end of a name is the width in bytes of the number that follows the code.
enum class Opcode : uint8_t {
  Mark = '(',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Dup = '2',
  Proto = 0x80,
  Frame = 0x95,
  None = 'N',
  True = 0x88,
  False = 0x89,
  Int1 = 'K',
  Int2 = 'M',
  Int4 = 'J',
  Long1 = 0x8A,
  Long4 = 0x8B,
  IntLine = 'I',
  LongLine = 'L',
  Float = 'G',
  String1 = 'U',
  String4 = 'T',
  Unicode1 = 0x8C,
  Unicode4 = 'X',
  Unicode8 = 0x8D,
  Bytes1 = 'C',
  Bytes4 = 'B',
  Bytes8 = 0x8E,
  ByteArray8 = 0x96,
  EmptyTuple = ')',
  Tuple = 't',
  TupleOfOne = 0x85,
  TupleOfTwo = 0x86,
  TupleOfThree = 0x87,
  EmptyList = ']',
  List = 'l',
  Append = 'a',
  Appends = 'e',
  EmptySet = 0x8F,
  AddItems = 0x90,
  FrozenSet = 0x91,
  EmptyDict = '}',
  SetItem = 's',
  SetItems = 'u',
  Put1 = 'q',
  Put4 = 'r',
  Memoize = 0x94,
  Get1 = 'h',
  Get4 = 'j',
  Global = 'c',
  StackGlobal = 0x93,
  Reduce = 'R',
  NewObj = 0x81,
  NewObjEx = 0x92,
  Build = 'b',
  PersistentId = 'Q',
};

template <class... Args>
[[noreturn]] void fail_damaged(fmt::format_string<Args...> cause, Args&&... args) {
  fail("its pickle is damaged ({}); copy or download it again",
       fmt::format(cause, std::forward<Args>(args)...));
}

void require_below(size_t count, size_t limit, const char* what) {
  if (count >= limit) fail("its pickle passes the limit of {} {}; save the state_dict alone", limit, what);
}

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return value;
}

class PickleMachine {
 public:
  PickleMachine(std::string_view& bytes, std::deque<PickleObject>& objects, Pickle::CallCheck check)
      : bytes_(bytes), objects_(objects), check_(check) {}

  const PickleObject* run() {
    for (Opcode code = next_opcode(); code != Opcode::Stop; code = next_opcode()) step(code);
    return pop();
  }

 private:
  using Items = std::vector<const PickleObject*>;

  void step(Opcode code) {
    switch (code) {
      case Opcode::Proto: take(1); break;
      case Opcode::Frame: take(8); break;
      case Opcode::Mark: mark(); break;
      case Opcode::Pop: pop(); break;
      case Opcode::PopMark: pop_to_mark(); break;
      case Opcode::Dup: push(top()); break;

      case Opcode::None: add({Kind::None}); break;
      case Opcode::True: add_integer(1); break;
      case Opcode::False: add_integer(0); break;
      case Opcode::Int1: add_integer(static_cast<int64_t>(number(1))); break;
      case Opcode::Int2: add_integer(static_cast<int64_t>(number(2))); break;
      case Opcode::Int4: add_signed(take(4)); break;
      case Opcode::Long1: add_signed(take(number(1))); break;
      case Opcode::Long4: add_signed(take(number(4))); break;
      case Opcode::IntLine:
      case Opcode::LongLine: add_decimal(line()); break;
      case Opcode::Float:
        take(sizeof(double));
        add({Kind::Other});
        break;
      case Opcode::String1:
      case Opcode::Unicode1:
      case Opcode::Bytes1: add_text(take(number(1))); break;
      case Opcode::String4:
      case Opcode::Unicode4:
      case Opcode::Bytes4: add_text(take(number(4))); break;
      case Opcode::Unicode8:
      case Opcode::Bytes8:
      case Opcode::ByteArray8: add_text(take(number(8))); break;

      case Opcode::EmptyTuple:
      case Opcode::EmptyList:
      case Opcode::EmptySet: add_sequence({}); break;
      case Opcode::TupleOfOne: add_sequence(pop(1)); break;
      case Opcode::TupleOfTwo: add_sequence(pop(2)); break;
      case Opcode::TupleOfThree: add_sequence(pop(3)); break;
      case Opcode::Tuple:
      case Opcode::List:
      case Opcode::FrozenSet: add_sequence(pop_to_mark()); break;
      case Opcode::Append: extend(Kind::Sequence, pop(1)); break;
      case Opcode::Appends:
      case Opcode::AddItems: extend(Kind::Sequence, pop_to_mark()); break;
      case Opcode::EmptyDict: add({Kind::Dictionary}); break;
      case Opcode::SetItem: extend(Kind::Dictionary, pop(2)); break;
      case Opcode::SetItems: extend(Kind::Dictionary, pop_to_mark()); break;

      case Opcode::Put1: remember(number(1)); break;
      case Opcode::Put4: remember(number(4)); break;
      case Opcode::Memoize: remember(memo_.size()); break;
      case Opcode::Get1: recall(number(1)); break;
      case Opcode::Get4: recall(number(4)); break;

      case Opcode::Global: add_global_from_lines(); break;
      case Opcode::StackGlobal: add_global_from_stack(); break;
      case Opcode::Reduce:
      case Opcode::NewObj: add_call(pop(2)); break;
      case Opcode::NewObjEx: add_call(pop(3)); break;
      case Opcode::Build:
        pop();
        top()->has_state = true;
        break;
      case Opcode::PersistentId: add({.kind = Kind::Persistent, .argument = pop()}); break;
      default:
        fail_damaged("it has the code {:#04x}, which torch.save does not write", static_cast<int>(code));
    }
  }

  std::string_view take(uint64_t count) {
    if (count > bytes_.size()) fail_damaged("it is cut short");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }
  uint64_t number(size_t width) { return little_endian(take(width)); }
  Opcode next_opcode() { return static_cast<Opcode>(number(1)); }
  std::string_view line() {
    const std::string_view text = take(bytes_.find('\n'));
    take(1);
    return text;
  }

  /// What lies below the newest mark is out of reach until that is popped.
  void require_on_stack(size_t count) const {
    if (stack_.size() < (marks_.empty() ? 0 : marks_.back()) + count) fail_damaged("its stack runs empty");
  }
  PickleObject* top() const {
    require_on_stack(1);
    return stack_.back();
  }
  void push(PickleObject* object) {
    require_below(stack_.size(), Pickle::kMaxObjects, "objects");
    stack_.push_back(object);
  }
  Items pop(size_t count) {
    require_on_stack(count);
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }
  const PickleObject* pop() { return pop(1).front(); }
  void mark() {
    require_below(marks_.size(), Pickle::kMaxNesting, "levels of nesting");
    marks_.push_back(stack_.size());
  }
  Items pop_to_mark() {
    if (marks_.empty()) fail_damaged("it closes a container that it never opened");
    Items items = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void remember(uint64_t index) {
    require_below(memo_.size(), Pickle::kMaxObjects, "remembered objects");
    memo_[index] = top();
  }
  void recall(uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) fail_damaged("it refers to an object that it never had");
    push(found->second);
  }

  void add(PickleObject object) {
    require_below(objects_.size(), Pickle::kMaxObjects, "objects");
    push(&objects_.emplace_back(std::move(object)));
  }
  void add_integer(int64_t value) { add({.kind = Kind::Integer, .integer = value}); }
  void add_text(std::string_view text) { add({.kind = Kind::Text, .text = std::string(text)}); }
  void add_sequence(Items items) { add({.kind = Kind::Sequence, .items = std::move(items)}); }

  /// From two's complement of any width.
  void add_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) return add({Kind::Other});
    const bool is_negative = !bytes.empty() && static_cast<int8_t>(bytes.back()) < 0;
    std::string widened(bytes);
    widened.resize(sizeof(int64_t), is_negative ? '\xFF' : '\0');
    add_integer(static_cast<int64_t>(little_endian(widened)));
  }

  /// Protocol 1 spells out True, False and large numbers.
  void add_decimal(std::string_view digits) {
    if (digits.ends_with('L')) digits.remove_suffix(1);
    const std::optional<int64_t> value = parse_integer(digits);
    if (!value) return add({Kind::Other});
    add_integer(*value);
  }

  void extend(Kind kind, const Items& items) {
    PickleObject& container = *top();
    const bool is_whole = kind == Kind::Sequence || items.size() % 2 == 0;
    if (!is_whole || (container.kind != kind && container.kind != Kind::Call))
      fail_damaged("it puts items where they do not fit");
    require_below(container.items.size() + items.size(), Pickle::kMaxObjects, "items in a container");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void add_global(std::string_view module, std::string_view name) {
    require_below(module.size() + name.size(), Pickle::kMaxNameBytes, "bytes in a function's name");
    // Protocols 1 and 2 spell them as Python 2 did.
    if (module == "__builtin__") module = "builtins";
    if (module == "copy_reg") module = "copyreg";
    add({.kind = Kind::Global, .text = fmt::format("{}.{}", module, name)});
  }
  void add_global_from_lines() {
    const std::string_view module = line();
    add_global(module, line());
  }
  void add_global_from_stack() {
    const Items parts = pop(2);
    add_global(parts[0]->text, parts[1]->text);
  }

  /// From the function, its arguments, and perhaps keywords.
  void add_call(const Items& parts) {
    // Protocol 1 makes an object through a helper, whose first argument is the class.
    const bool is_helper = parts[0]->text == "copyreg._reconstructor" && !parts[1]->items.empty();
    const PickleObject& function = is_helper ? *parts[1]->items.front() : *parts[0];
    check_(function.kind == Kind::Global ? function.text : "a class that it defines itself");
    add({.kind = Kind::Call, .function = &function, .argument = parts[1]});
  }

  std::string_view& bytes_;
  std::deque<PickleObject>& objects_;
  Pickle::CallCheck check_;
  std::vector<PickleObject*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, PickleObject*> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view& bytes, CallCheck check)
    : root_(PickleMachine(bytes, objects_, check).run()) {}

}  // namespace resnet
