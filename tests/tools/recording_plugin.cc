// A PJRT plugin that uses the key-value callbacks as a GPU's does at its start, writes what they answered to
// $RECORDING_PREFIX and its rank, and leaves the rest to XLA's CPU plugin.
#include <pjrt_c_api.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "cpu_plugin.h"

namespace {

PJRT_Client_Create* create_real_client = nullptr;
PJRT_Error_Code last_code = PJRT_Error_Code_UNKNOWN;

PJRT_CallbackError note_error = [](PJRT_Error_Code code, const char*, size_t) {
  last_code = code;
  return reinterpret_cast<PJRT_Error*>(&last_code);
};

std::string value_of(int rank) {
  std::string value(100'000, '\0');  // more than MPI sends at once, and no C string
  value.back() = static_cast<char>('0' + rank);
  return value;
}

template <class Args, class Callback>
std::string fetch(Args args, Callback callback, void* user, const std::string& key) {
  args.struct_size = sizeof args;
  args.key = key.data();
  args.key_size = key.size();
  args.callback_error = &note_error;
  args.user_arg = user;
  if (callback(&args) != nullptr) return "error " + std::to_string(last_code);
  const std::string value(args.value, args.value_size);
  args.value_deleter_callback(args.value);
  return value == value_of(value.back() - '0')
             ? std::to_string(value.size()) + " bytes of rank " + value.back()
             : "other bytes";
}

PJRT_Error* create_client(PJRT_Client_Create_Args* client) {
  const char* prefix = std::getenv("RECORDING_PREFIX");
  const char* number = std::getenv("OMPI_COMM_WORLD_RANK");
  if (prefix == nullptr || number == nullptr) std::abort();
  const int rank = std::stoi(number);
  const auto key_of = [](int owner) { return "topology:7/" + std::to_string(owner); };
  const auto get = [&](const std::string& key, int milliseconds) {
    return fetch(PJRT_KeyValueGetCallback_Args{.timeout_in_ms = milliseconds}, client->kv_get_callback,
                 client->kv_get_user_arg, key);
  };
  const auto try_get = [&](const std::string& key) {
    return fetch(PJRT_KeyValueTryGetCallback_Args{}, client->kv_try_get_callback, client->kv_try_get_user_arg,
                 key);
  };
  std::ofstream record(prefix + std::to_string(rank));
  record << "try absent: " << try_get("absent") << "\nget absent: " << get("absent", 50 + 300 * rank);
  const std::string key = key_of(rank), value = value_of(rank);
  PJRT_KeyValuePutCallback_Args put = {.struct_size = sizeof put,
                                       .key = key.data(),
                                       .key_size = key.size(),
                                       .value = value.data(),
                                       .value_size = value.size(),
                                       .callback_error = &note_error,
                                       .user_arg = client->kv_put_user_arg};
  record << "\nput: " << (client->kv_put_callback(&put) == nullptr ? "done" : "failed");
  record << "\nget other: " << get(key_of(1 - rank), 60'000) << "\ntry other: " << try_get(key_of(1 - rank));
  record << "\nget own: " << get(key, 0) << '\n';
  return create_real_client(client);
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming): PJRT's name
  static PJRT_Api api = [] {
    PJRT_Api copy = cpu_plugin_api();
    create_real_client = copy.PJRT_Client_Create;
    copy.PJRT_Client_Create = create_client;
    return copy;
  }();
  return &api;
}
