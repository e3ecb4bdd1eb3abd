#include "formats/torch_pickle.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/shape.h"
#include "io/text.h"

namespace resnet {
namespace {

using Kind = PickleObject::Kind;
using Entries = std::map<std::string, const PickleObject*>;

constexpr size_t kMaxEntries = 100'000;
constexpr size_t kMaxKeyBytes = 500;
constexpr size_t kMaxAxes = 16;
constexpr int kMaxWrappers = 4;
/// Sizes below this can be multiplied by an element's, and added, without overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

constexpr const char* kAdvice = "save only the weights, with torch.save(model.state_dict(), FILE)";

/// Where checkpoints keep the weights, in order of preference.
constexpr const char* kWrapperKeys[] = {"state_dict_ema", "model_ema", "state_dict", "model",
                                        "model_state_dict"};

struct StorageType {
  std::string_view name;
  int64_t element_bytes;
  std::optional<DType> dtype;
};
constexpr StorageType kStorageTypes[] = {{"FloatStorage", 4, DType::F32},
                                         {"DoubleStorage", 8, DType::F64},
                                         {"HalfStorage", 2, DType::F16},
                                         {"BFloat16Storage", 2, DType::BF16},
                                         {"LongStorage", 8, DType::I64},
                                         {"IntStorage", 4, DType::I32},
                                         {"ByteStorage", 1, DType::U8},
                                         {"BoolStorage", 1, DType::Bool},
                                         {"ShortStorage", 2, std::nullopt},
                                         {"CharStorage", 1, std::nullopt},
                                         {"UntypedStorage", 1, std::nullopt},
                                         {"ComplexFloatStorage", 8, std::nullopt},
                                         {"ComplexDoubleStorage", 16, std::nullopt}};

/// What the state of optimisers and schedules, and the settings of training scripts, are usually made of.
bool makes_plain_value(const std::string& function) {
  static const std::set<std::string> kFunctions = {"_codecs.encode",
                                                   "argparse.Namespace",
                                                   "builtins.bytearray",
                                                   "builtins.bytes",
                                                   "builtins.complex",
                                                   "builtins.frozenset",
                                                   "builtins.range",
                                                   "builtins.set",
                                                   "builtins.slice",
                                                   "builtins.xrange",
                                                   "collections.Counter",
                                                   "collections.defaultdict",
                                                   "collections.deque",
                                                   "datetime.date",
                                                   "datetime.datetime",
                                                   "datetime.timedelta",
                                                   "lightning.fabric.utilities.data.AttributeDict",
                                                   "lightning.pytorch.utilities.parsing.AttributeDict",
                                                   "lightning_fabric.utilities.data.AttributeDict",
                                                   "pytorch_lightning.utilities.parsing.AttributeDict",
                                                   "numpy._core.multiarray._reconstruct",
                                                   "numpy._core.multiarray.scalar",
                                                   "numpy._core.numeric._frombuffer",
                                                   "numpy.core.multiarray._reconstruct",
                                                   "numpy.core.multiarray.scalar",
                                                   "numpy.core.numeric._frombuffer",
                                                   "numpy.dtype",
                                                   "omegaconf.base.ContainerMetadata",
                                                   "omegaconf.base.Metadata",
                                                   "omegaconf.dictconfig.DictConfig",
                                                   "omegaconf.listconfig.ListConfig",
                                                   "omegaconf.nodes.AnyNode",
                                                   "pathlib.PosixPath",
                                                   "pathlib.WindowsPath",
                                                   "pathlib._local.PosixPath",
                                                   "pathlib._local.WindowsPath",
                                                   "torch.Size",
                                                   "torch.device",
                                                   "torch.torch_version.TorchVersion",
                                                   "types.SimpleNamespace"};
  return kFunctions.contains(function);
}

bool makes_tensor(const std::string& function) {
  return function == "torch._utils._rebuild_tensor" || function == "torch._utils._rebuild_tensor_v2" ||
         function == "torch._utils._rebuild_tensor_v3";
}

bool makes_parameter(const std::string& function) {
  return function == "torch._utils._rebuild_parameter" ||
         function == "torch._utils._rebuild_parameter_with_state";
}

bool makes_dictionary(const std::string& function) { return function == "collections.OrderedDict"; }

bool is_tensor(const PickleObject& object) {
  return object.kind == Kind::Call &&
         (makes_tensor(object.function->text) || makes_parameter(object.function->text));
}

bool is_dictionary(const PickleObject& object) {
  return object.kind == Kind::Dictionary ||
         (object.kind == Kind::Call && makes_dictionary(object.function->text));
}

[[noreturn]] void fail_malformed(std::string_view what) {
  fail("{} is not as torch.save writes it; copy or download it again", what);
}

const PickleObject& item(const PickleObject& sequence, size_t index) {
  if (sequence.kind != Kind::Sequence || index >= sequence.items.size())
    fail_malformed("a list in its pickle");
  return *sequence.items[index];
}

int64_t parse_size(const PickleObject& object) {
  if (object.kind != Kind::Integer || object.integer < 0 || object.integer > kMaxElements)
    fail_malformed("a size, stride or offset");
  return object.integer;
}

Shape parse_sizes(const PickleObject& sequence) {
  if (sequence.kind != Kind::Sequence || sequence.items.size() > kMaxAxes) fail_malformed("a shape");
  Shape sizes;
  for (const PickleObject* size : sequence.items) sizes.push_back(parse_size(*size));
  return sizes;
}

const std::string& parse_key(const PickleObject& key) {
  if (key.text.size() > kMaxKeyBytes) fail("has a name of more than {} bytes; {}", kMaxKeyBytes, kAdvice);
  return key.text;
}

/// Those whose keys are text. None if `object` is no dictionary.
Entries entries_of(const PickleObject& object) {
  Entries entries;
  if (!is_dictionary(object)) return entries;
  const auto add = [&](const PickleObject& key, const PickleObject& value) {
    if (key.kind == Kind::Text) entries[parse_key(key)] = &value;
    if (entries.size() > kMaxEntries)
      fail("has a dictionary of more than {} entries; {}", kMaxEntries, kAdvice);
  };
  // Python 2 hands an OrderedDict its entries as a list of pairs.
  if (object.kind == Kind::Call && !object.argument->items.empty()) {
    for (const PickleObject* pair : item(*object.argument, 0).items) add(item(*pair, 0), item(*pair, 1));
  }
  for (size_t i = 0; i + 1 < object.items.size(); i += 2) add(*object.items[i], *object.items[i + 1]);
  return entries;
}

bool is_state_dict(const Entries& entries) {
  return !entries.empty() &&
         std::ranges::all_of(entries, [](const auto& entry) { return is_tensor(*entry.second); });
}

/// The keys under which a checkpoint may hold weights, best first.
std::vector<std::string> keys_of_weights(const Entries& checkpoint) {
  // Entries can share one large dictionary, so looking into each of many would take long.
  constexpr size_t kMaxSearched = 32;
  std::vector<std::string> keys;
  for (const char* key : kWrapperKeys) {
    if (checkpoint.contains(key) && !entries_of(*checkpoint.at(key)).empty()) keys.emplace_back(key);
  }
  if (checkpoint.size() > kMaxSearched) return keys;
  const bool has_usual_key = !keys.empty();
  for (const auto& [key, value] : checkpoint) {
    if (std::ranges::count(keys, key) == 0 && is_state_dict(entries_of(*value))) keys.push_back(key);
  }
  if (!has_usual_key && keys.size() > 1) {
    fail("holds weights under each of '{}'; save the one that you want as a file of its own",
         printable(fmt::to_string(fmt::join(keys, "', '"))));
  }
  return keys;
}

/// Takes torchvision's "class_to_idx" out of a checkpoint. Empty unless it gives each index one name.
std::vector<std::string> take_classes(Entries& checkpoint) {
  const auto node = checkpoint.extract("class_to_idx");
  if (!node) return {};
  const Entries indices = entries_of(*node.mapped());
  std::vector<std::string> names(indices.size());
  for (const auto& [name, index] : indices) {
    const bool fits =
        index->kind == Kind::Integer && index->integer >= 0 && index->integer < std::ssize(names);
    if (!fits || !names[index->integer].empty()) return {};
    names[index->integer] = name;
  }
  return names;
}

[[noreturn]] void fail_without_weights(const Entries& entries) {
  const auto other =
      std::ranges::find_if(entries, [](const auto& entry) { return !is_tensor(*entry.second); });
  if (other == entries.end()) fail("holds no dictionary of tensors; {}", kAdvice);
  fail("holds no dictionary of tensors alone ('{}' is none); {}", printable(other->first), kAdvice);
}

void require_inside_storage(const TorchView& view) {
  if (view.shape.size() != view.strides.size()) fail_malformed("its shape");
  if (element_count(view.shape) == 0) return;
  int64_t room = view.storage.elements - 1 - view.offset;
  for (size_t axis = 0; axis < view.shape.size() && room >= 0; ++axis) {
    const int64_t steps = view.shape[axis] - 1;
    const bool fits = steps == 0 || view.strides[axis] <= room / steps;
    room = fits ? room - steps * view.strides[axis] : -1;
  }
  if (room < 0) fail("it reaches outside its storage; copy or download the file again");
}

/// From _rebuild_tensor_v2(storage, offset, shape, strides, requires_grad, hooks, flags), or a parameter of
/// that.
TorchView parse_view(const PickleObject& object) {
  constexpr size_t kFlagsArgument = 6, kWindowField = 5;
  const PickleObject& tensor = makes_parameter(object.function->text) ? item(*object.argument, 0) : object;
  if (tensor.kind != Kind::Call || !makes_tensor(tensor.function->text)) fail_malformed("its parameter");
  const PickleObject& arguments = *tensor.argument;
  const PickleObject& reference = item(arguments, 0);
  TorchView view = {parse_storage(reference), parse_size(item(arguments, 1)), parse_sizes(item(arguments, 2)),
                    parse_sizes(item(arguments, 3))};
  if (!view.storage.dtype || tensor.function->text.ends_with("_v3"))
    fail("its element type is not read; convert the model to float32, float16 or bfloat16");
  // A flag says that the values are to be negated, and a state replaces them.
  const bool has_flags =
      arguments.items.size() > kFlagsArgument && !item(arguments, kFlagsArgument).items.empty();
  if (has_flags || object.has_state || tensor.has_state || !object.items.empty() || !tensor.items.empty())
    fail("it is no plain tensor; save a clone() of it");
  // Before PyTorch 1.0, a storage could be a window (key, offset, size) on another.
  const PickleObject& fields = *reference.argument;
  if (fields.items.size() > kWindowField && item(fields, kWindowField).kind != Kind::None)
    view.offset += parse_size(item(item(fields, kWindowField), 1));
  require_inside_storage(view);
  return view;
}

}  // namespace

void require_plain_data(const std::string& function) {
  if (makes_tensor(function) || makes_parameter(function) || makes_dictionary(function) ||
      makes_plain_value(function))
    return;
  fail(
      "loading it would call {}, and nothing in a weights file is ever run. If you trust the file, load it "
      "in Python and {}",
      printable(function), kAdvice);
}

TorchStorage parse_storage(const PickleObject& reference) {
  if (reference.kind != Kind::Persistent) fail_malformed("a storage");
  // ("storage", type, key, device, number of elements)
  const PickleObject& fields = *reference.argument;
  if (item(fields, 0).text != "storage" || item(fields, 1).kind != Kind::Global) fail_malformed("a storage");
  const std::string& type = item(fields, 1).text;
  const auto* const known =
      std::ranges::find(kStorageTypes, type.substr(type.rfind('.') + 1), &StorageType::name);
  if (known == std::end(kStorageTypes))
    fail("{} is not read; convert the model to float32, float16 or bfloat16", printable(type));
  return {parse_key(item(fields, 2)), known->dtype, known->element_bytes, parse_size(item(fields, 4))};
}

StateDict find_state_dict(const PickleObject& root) {
  StateDict found;
  Entries entries = entries_of(root);
  for (int depth = 0;; ++depth) {
    if (std::vector<std::string> classes = take_classes(entries); !classes.empty())
      found.classes = std::move(classes);
    if (is_state_dict(entries)) break;
    if (entries.contains("arch")) found.architecture = entries.at("arch")->text;
    const std::vector<std::string> keys = keys_of_weights(entries);
    if (keys.empty() || depth == kMaxWrappers) fail_without_weights(entries);
    if (keys.size() > 1) found.choices = keys;
    entries = entries_of(*entries.at(keys[0]));
  }
  for (const auto& [name, tensor] : entries) {
    try {
      found.tensors[name] = parse_view(*tensor);
    } catch (const Error& error) {
      fail("tensor '{}': {}", printable(name), error.what());
    }
  }
  return found;
}

}  // namespace resnet
