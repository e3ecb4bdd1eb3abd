// A PJRT plugin that claims to drive NVIDIA GPUs of the compute capability in $PRETEND_CAPABILITY. It leaves
// the work to XLA's CPU plugin, and prints which GPUs each client is opened on.
#include <pjrt_c_api.h>

#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include "cpu_plugin.h"

namespace {

PJRT_Client_Create* create_real_client = nullptr;

std::string visible_devices(const PJRT_Client_Create_Args& client) {
  for (const PJRT_NamedValue& option : std::span(client.create_options, client.num_options)) {
    if (std::string_view(option.name, option.name_size) != "visible_devices") continue;
    std::string numbers;
    for (const int64_t number : std::span(option.int64_array_value, option.value_size))
      numbers += " " + std::to_string(number);
    return numbers;
  }
  return " all";
}

PJRT_Error* create_client(PJRT_Client_Create_Args* client) {
  std::cerr << "A client on GPUs:" + visible_devices(*client) + "\n";
  client->num_options = 0;  // they are a GPU's
  return create_real_client(client);
}

PJRT_Error* name_platform(PJRT_Client_PlatformName_Args* args) {
  constexpr std::string_view kPlatform = "cuda";
  args->platform_name = kPlatform.data();
  args->platform_name_size = kPlatform.size();
  return nullptr;
}

PJRT_Error* list_attributes(PJRT_DeviceDescription_Attributes_Args* args) {
  constexpr std::string_view kName = "compute_capability";
  const char* capability = std::getenv("PRETEND_CAPABILITY");
  if (capability == nullptr) std::abort();
  static const PJRT_NamedValue kAttribute = {.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                                             .name = kName.data(),
                                             .name_size = kName.size(),
                                             .type = PJRT_NamedValue_kString,
                                             .string_value = capability,
                                             .value_size = std::string_view(capability).size()};
  args->attributes = &kAttribute;
  args->num_attributes = 1;
  return nullptr;
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming): PJRT's name
  static PJRT_Api api = [] {
    PJRT_Api copy = cpu_plugin_api();
    create_real_client = copy.PJRT_Client_Create;
    copy.PJRT_Client_Create = create_client;
    copy.PJRT_Client_PlatformName = name_platform;
    copy.PJRT_DeviceDescription_Attributes = list_attributes;
    return copy;
  }();
  return &api;
}
