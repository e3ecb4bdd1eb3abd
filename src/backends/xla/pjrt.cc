#include "backends/xla/pjrt.h"

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <set>

#include "core/error.h"

namespace resnet::xla {
namespace {

// A zeroed argument struct with zeroed room behind it. A newer plugin demands the fields that have been
// appended since our header, and takes zero as their default.
template <class Struct>
struct Padded : Struct {
  Padded() : Struct() { this->struct_size = sizeof(*this); }
  std::byte room[256] = {};
};

// The message of `error`, which this consumes.
std::string take_message(const PJRT_Api* api, PJRT_Error* error) {
  Padded<PJRT_Error_Message_Args> read;
  read.error = error;
  api->PJRT_Error_Message(&read);
  std::string message(read.message, read.message_size);
  Padded<PJRT_Error_Destroy_Args> destroy;
  destroy.error = error;
  api->PJRT_Error_Destroy(&destroy);
  return message;
}

void check(const PJRT_Api* api, PJRT_Error* error) {
  if (error != nullptr) fail("XLA: {}", take_message(api, error));
}

bool succeeded(const PJRT_Api* api, PJRT_Error* error) {
  if (error == nullptr) return true;
  take_message(api, error);
  return false;
}

// Calls a function that takes one handle, and returns the struct with its answers.
template <class Args, class Handle>
Padded<Args> ask(const PJRT_Api* api, PJRT_Error* (*function)(Args*), Handle* Args::* field, Handle* handle) {
  Padded<Args> args;
  args.*field = handle;
  check(api, function(&args));
  return args;
}

template <class Args, class Handle>
std::shared_ptr<Handle> owned(const PJRT_Api* api, PJRT_Error* (*destroy)(Args*), Handle* Args::* field,
                              Handle* handle, std::shared_ptr<void> parent = {}) {
  return {handle, [=, parent = std::move(parent)](Handle* held) {
            Padded<Args> args;
            args.*field = held;
            succeeded(api, destroy(&args));
          }};
}

std::shared_ptr<PJRT_Executable> own_unloaded(const PJRT_Api* api, PJRT_Executable* executable) {
  return owned(api, api->PJRT_Executable_Destroy, &PJRT_Executable_Destroy_Args::executable, executable);
}

std::shared_ptr<PJRT_Executable> unloaded(const PJRT_Api* api, const Executable& loaded) {
  return own_unloaded(api, ask(api, api->PJRT_LoadedExecutable_GetExecutable,
                               &PJRT_LoadedExecutable_GetExecutable_Args::loaded_executable, loaded.get())
                               .executable);
}

PJRT_DeviceDescription* description_of(const PJRT_Api* api, PJRT_Device* device) {
  return ask(api, api->PJRT_Device_GetDescription, &PJRT_Device_GetDescription_Args::device, device)
      .device_description;
}

PJRT_Buffer_Type buffer_type(DType dtype) {
  switch (dtype) {
    case DType::F32: return PJRT_Buffer_Type_F32;
    case DType::F64: return PJRT_Buffer_Type_F64;
    case DType::BF16: return PJRT_Buffer_Type_BF16;
    case DType::F16: return PJRT_Buffer_Type_F16;
    case DType::I32: return PJRT_Buffer_Type_S32;
    case DType::I64: return PJRT_Buffer_Type_S64;
    case DType::U8: return PJRT_Buffer_Type_U8;
    case DType::Bool: break;
  }
  return PJRT_Buffer_Type_PRED;
}

// They point into `options`.
std::vector<PJRT_NamedValue> named_values(const PluginOptions& options) {
  std::vector<PJRT_NamedValue> values;
  for (const auto& [name, option] : options) {
    PJRT_NamedValue& value = values.emplace_back();
    value.struct_size = PJRT_NamedValue_STRUCT_SIZE;
    value.name = name.data();
    value.name_size = name.size();
    value.value_size = 1;
    if (const auto* flag = std::get_if<bool>(&option)) {
      value.type = PJRT_NamedValue_kBool;
      value.bool_value = *flag;
    } else if (const auto* whole = std::get_if<int64_t>(&option)) {
      value.type = PJRT_NamedValue_kInt64;
      value.int64_value = *whole;
    } else if (const auto* real = std::get_if<float>(&option)) {
      value.type = PJRT_NamedValue_kFloat;
      value.float_value = *real;
    } else if (const auto* text = std::get_if<std::string>(&option)) {
      value.type = PJRT_NamedValue_kString;
      value.string_value = text->data();
      value.value_size = text->size();
    } else {
      value.type = PJRT_NamedValue_kInt64List;
      value.int64_array_value = std::get<Shape>(option).data();
      value.value_size = std::get<Shape>(option).size();
    }
  }
  return values;
}

// Fills the fields that compiling for a client and for a topology share. `program` must outlive the call.
template <class Args>
void describe_source(const Source& source, PJRT_Program& program, Args& args) {
  program.code = const_cast<char*>(source.stablehlo.data());
  program.code_size = source.stablehlo.size();
  program.format = "mlir";
  program.format_size = std::strlen(program.format);
  args.program = &program;
  args.compile_options = source.options.data();
  args.compile_options_size = source.options.size();
}

std::optional<MemoryNeed> memory_need_of(const PJRT_Api* api, PJRT_Executable* executable) {
  Padded<PJRT_Executable_GetCompiledMemoryStats_Args> stats;
  stats.executable = executable;
  if (!succeeded(api, api->PJRT_Executable_GetCompiledMemoryStats(&stats))) return std::nullopt;
  return MemoryNeed{stats.argument_size_in_bytes, stats.output_size_in_bytes - stats.alias_size_in_bytes,
                    stats.temp_size_in_bytes, stats.generated_code_size_in_bytes};
}

// Exceptions must not cross the plugin's code.
template <class Args, class Action>
PJRT_Error* store_callback(Args* args, PJRT_Error_Code if_absent, const Action& action) {
  const std::string key(args->key, args->key_size);
  try {
    if (action(*static_cast<Group*>(args->user_arg), key)) return nullptr;
    const std::string message = fmt::format("no rank has stored '{}'", key);
    return (*args->callback_error)(if_absent, message.data(), message.size());
  } catch (const std::exception& error) {
    return (*args->callback_error)(PJRT_Error_Code_INTERNAL, error.what(), std::strlen(error.what()));
  }
}

template <class Args>
PJRT_Error* get_value(Args* args, double wait_seconds, PJRT_Error_Code if_absent) {
  return store_callback(args, if_absent, [&](Group& group, const std::string& key) {
    const std::optional<std::string> value = group.get(key, wait_seconds);
    if (!value) return false;
    args->value = new char[value->size()];
    args->value_size = value->copy(args->value, value->size());
    args->value_deleter_callback = [](char* bytes) { delete[] bytes; };
    return true;
  });
}

void offer_store(Group& group, PJRT_Client_Create_Args& create) {
  create.kv_get_user_arg = create.kv_try_get_user_arg = create.kv_put_user_arg = &group;
  create.kv_get_callback = [](PJRT_KeyValueGetCallback_Args* args) {
    // An endless timeout arrives as whatever an int makes of it.
    return get_value(args, args->timeout_in_ms < 0 ? 1e9 : args->timeout_in_ms / 1e3,
                     PJRT_Error_Code_DEADLINE_EXCEEDED);
  };
  create.kv_try_get_callback = [](PJRT_KeyValueTryGetCallback_Args* args) {
    return get_value(args, 0, PJRT_Error_Code_NOT_FOUND);
  };
  create.kv_put_callback = [](PJRT_KeyValuePutCallback_Args* args) {
    return store_callback(args, PJRT_Error_Code_INTERNAL, [&](Group& ranks, const std::string& key) {
      ranks.put(key, {args->value, args->value_size});
      return true;
    });
  };
}

}  // namespace

const PJRT_Api* load_plugin(const std::string& path) {
  static std::mutex mutex;
  static std::set<const PJRT_Api*> initialized;
  const std::scoped_lock lock(mutex);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load the PJRT plugin: {}; install it again", dlerror());
  const auto entry = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"));
  const PJRT_Api* api = entry == nullptr ? nullptr : entry();
  if (api == nullptr)
    fail("{} is no PJRT plugin: it has no GetPjrtApi; `resnet info` lists the plugins", path);
  // The latest function that we call.
  constexpr size_t kNeededSize = PJRT_STRUCT_SIZE(PJRT_Api, PJRT_Executable_GetCompiledMemoryStats);
  if (api->pjrt_api_version.major_version != PJRT_API_MAJOR || api->struct_size < kNeededSize) {
    fail("{} has PJRT {}.{}, and resnet was built for {}.{}; install a plugin of about that version", path,
         api->pjrt_api_version.major_version, api->pjrt_api_version.minor_version, PJRT_API_MAJOR,
         PJRT_API_MINOR);
  }
  if (!initialized.contains(api)) {
    Padded<PJRT_Plugin_Initialize_Args> args;
    check(api, api->PJRT_Plugin_Initialize(&args));
    initialized.insert(api);
  }
  return api;
}

MemoryNeed compile_for_topology(const PJRT_Api* api, const std::string& topology,
                                const PluginOptions& options, const Source& source) {
  const std::vector<PJRT_NamedValue> values = named_values(options);
  Padded<PJRT_TopologyDescription_Create_Args> create;
  create.topology_name = topology.data();
  create.topology_name_size = topology.size();
  create.create_options = values.data();
  create.num_options = values.size();
  check(api, api->PJRT_TopologyDescription_Create(&create));
  const auto devices = owned(api, api->PJRT_TopologyDescription_Destroy,
                             &PJRT_TopologyDescription_Destroy_Args::topology, create.topology);
  Padded<PJRT_Program> program;
  Padded<PJRT_Compile_Args> args;
  describe_source(source, program, args);
  args.topology = devices.get();
  check(api, api->PJRT_Compile(&args));
  const std::optional<MemoryNeed> need = memory_need_of(api, own_unloaded(api, args.executable).get());
  if (!need)
    fail("the program compiles for {}, but the plugin does not say how much memory it needs", topology);
  return *need;
}

Client::Client(const PJRT_Api* api, const PluginOptions& options, Group& group) : api_(api) {
  const std::vector<PJRT_NamedValue> values = named_values(options);
  Padded<PJRT_Client_Create_Args> args;
  args.create_options = values.data();
  args.num_options = values.size();
  if (group.size() > 1) offer_store(group, args);
  check(api, api->PJRT_Client_Create(&args));
  client_ = owned(api, api->PJRT_Client_Destroy, &PJRT_Client_Destroy_Args::client, args.client);
  const auto local = ask(api, api->PJRT_Client_AddressableDevices,
                         &PJRT_Client_AddressableDevices_Args::client, args.client);
  devices_.assign(local.addressable_devices, local.addressable_devices + local.num_addressable_devices);
  if (devices_.empty()) fail("XLA: the plugin sees no device");
}

Buffer Client::own(PJRT_Buffer* buffer) const {
  return owned(api_, api_->PJRT_Buffer_Destroy, &PJRT_Buffer_Destroy_Args::buffer, buffer, client_);
}

Event Client::own(PJRT_Event* event) const {
  return owned(api_, api_->PJRT_Event_Destroy, &PJRT_Event_Destroy_Args::event, event, client_);
}

Executable Client::own(PJRT_LoadedExecutable* executable) const {
  Executable held = owned(api_, api_->PJRT_LoadedExecutable_Destroy,
                          &PJRT_LoadedExecutable_Destroy_Args::executable, executable, client_);
  const auto placed = ask(api_, api_->PJRT_LoadedExecutable_AddressableDevices,
                          &PJRT_LoadedExecutable_AddressableDevices_Args::executable, executable);
  if (placed.num_addressable_devices > devices_.size() ||
      !std::equal(placed.addressable_devices, placed.addressable_devices + placed.num_addressable_devices,
                  devices_.begin())) {
    fail("XLA: the plugin placed a program on other devices than it was asked to");
  }
  return held;
}

std::string Client::platform() const {
  const auto args =
      ask(api_, api_->PJRT_Client_PlatformName, &PJRT_Client_PlatformName_Args::client, client_.get());
  return {args.platform_name, args.platform_name_size};
}

std::string Client::platform_version() const {
  const auto args =
      ask(api_, api_->PJRT_Client_PlatformVersion, &PJRT_Client_PlatformVersion_Args::client, client_.get());
  return {args.platform_version, args.platform_version_size};
}

int Client::device_id(int device) const {
  return ask(api_, api_->PJRT_DeviceDescription_Id, &PJRT_DeviceDescription_Id_Args::device_description,
             description_of(api_, devices_.at(device)))
      .id;
}

std::string Client::device_kind() const {
  const auto args =
      ask(api_, api_->PJRT_DeviceDescription_Kind, &PJRT_DeviceDescription_Kind_Args::device_description,
          description_of(api_, devices_[0]));
  return {args.device_kind, args.device_kind_size};
}

std::string Client::device_attribute(std::string_view name) const {
  const auto args =
      ask(api_, api_->PJRT_DeviceDescription_Attributes,
          &PJRT_DeviceDescription_Attributes_Args::device_description, description_of(api_, devices_[0]));
  for (const PJRT_NamedValue& attribute : std::span(args.attributes, args.num_attributes)) {
    if (attribute.type == PJRT_NamedValue_kString &&
        std::string_view(attribute.name, attribute.name_size) == name)
      return {attribute.string_value, attribute.value_size};
  }
  return {};
}

std::optional<int64_t> Client::memory_limit() const {
  Padded<PJRT_Device_MemoryStats_Args> args;
  args.device = devices_[0];
  if (!succeeded(api_, api_->PJRT_Device_MemoryStats(&args)) || !args.bytes_limit_is_set) return std::nullopt;
  return args.bytes_limit;
}

Client::Upload Client::upload(const HostView& view, int device) const {
  Padded<PJRT_Client_BufferFromHostBuffer_Args> args;
  args.client = client_.get();
  args.data = view.data;
  args.type = buffer_type(view.type.dtype);
  args.dims = view.type.shape.data();
  args.num_dims = view.type.shape.size();
  args.byte_strides = view.byte_strides.empty() ? nullptr : view.byte_strides.data();
  args.num_byte_strides = view.byte_strides.size();
  args.host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableUntilTransferCompletes;
  args.device = devices_.at(device);
  check(api_, api_->PJRT_Client_BufferFromHostBuffer(&args));
  return {own(args.buffer), own(args.done_with_host_buffer)};
}

Event Client::download(const Buffer& buffer, size_t rank, std::span<std::byte> out) const {
  // Without a layout, the copy would keep the device's own order of axes.
  Shape minor_to_major(rank);
  std::iota(minor_to_major.rbegin(), minor_to_major.rend(), 0);
  Padded<PJRT_Buffer_MemoryLayout> layout;
  layout.type = PJRT_Buffer_MemoryLayout_Type_Tiled;
  layout.tiled.struct_size = PJRT_Buffer_MemoryLayout_Tiled_STRUCT_SIZE;
  layout.tiled.minor_to_major = minor_to_major.data();
  layout.tiled.minor_to_major_size = rank;
  Padded<PJRT_Buffer_ToHostBuffer_Args> args;
  args.src = buffer.get();
  args.host_layout = &layout;
  args.dst = out.data();
  args.dst_size = out.size();
  check(api_, api_->PJRT_Buffer_ToHostBuffer(&args));
  return own(args.event);
}

void Client::wait(const Event& event) const {
  ask(api_, api_->PJRT_Event_Await, &PJRT_Event_Await_Args::event, event.get());
}

Executable Client::compile(const Source& source) const {
  Padded<PJRT_Program> program;
  Padded<PJRT_Client_Compile_Args> args;
  describe_source(source, program, args);
  args.client = client_.get();
  check(api_, api_->PJRT_Client_Compile(&args));
  return own(args.executable);
}

std::string Client::serialize(const Executable& executable) const {
  const auto held = unloaded(api_, executable);
  Padded<PJRT_Executable_Serialize_Args> args;
  args.executable = held.get();
  check(api_, api_->PJRT_Executable_Serialize(&args));
  const std::shared_ptr<PJRT_SerializedExecutable> backing(args.serialized_executable,
                                                           args.serialized_executable_deleter);
  return {args.serialized_bytes, args.serialized_bytes_size};
}

Executable Client::deserialize(std::string_view bytes) const {
  Padded<PJRT_Executable_DeserializeAndLoad_Args> args;
  args.client = client_.get();
  args.serialized_executable = bytes.data();
  args.serialized_executable_size = bytes.size();
  check(api_, api_->PJRT_Executable_DeserializeAndLoad(&args));
  return own(args.loaded_executable);
}

std::optional<MemoryNeed> Client::memory_need(const Executable& executable) const {
  return memory_need_of(api_, unloaded(api_, executable).get());
}

Client::Launch Client::launch(const Executable& executable,
                              const std::vector<std::vector<PJRT_Buffer*>>& arguments,
                              size_t result_count) const {
  const size_t replicas = arguments.size();
  std::vector<std::vector<PJRT_Buffer*>> results(replicas, std::vector<PJRT_Buffer*>(result_count));
  std::vector<PJRT_Buffer* const*> argument_lists(replicas);
  std::vector<PJRT_Buffer**> result_lists(replicas);
  for (size_t replica = 0; replica < replicas; ++replica) {
    argument_lists[replica] = arguments[replica].data();
    result_lists[replica] = results[replica].data();
  }
  std::vector<PJRT_Event*> events(replicas);
  Padded<PJRT_ExecuteOptions> options;
  Padded<PJRT_LoadedExecutable_Execute_Args> args;
  args.executable = executable.get();
  args.options = &options;
  args.argument_lists = argument_lists.data();
  args.num_devices = replicas;
  args.num_args = arguments[0].size();
  args.output_lists = result_lists.data();
  args.device_complete_events = events.data();
  check(api_, api_->PJRT_LoadedExecutable_Execute(&args));

  Launch launch = {.results = std::vector<std::vector<Buffer>>(replicas)};
  for (size_t replica = 0; replica < replicas; ++replica) {
    launch.done.push_back(own(events[replica]));
    for (PJRT_Buffer* result : results[replica]) launch.results[replica].push_back(own(result));
  }
  return launch;
}

}  // namespace resnet::xla
