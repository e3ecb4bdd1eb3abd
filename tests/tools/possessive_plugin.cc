// A PJRT plugin that behaves as libtpu does: it takes over SIGTERM, and allows one client. It leaves the rest
// to XLA's CPU plugin.
#include <pjrt_c_api.h>

#include <csignal>
#include <cstdlib>
#include <utility>

#include "cpu_plugin.h"

namespace {

PJRT_Client_Create* create_real_client = nullptr;

void take_over_sigterm() {
  constexpr int kStatus = 99;
  std::signal(SIGTERM, [](int) { std::_Exit(kStatus); });
}

PJRT_Error* create_client(PJRT_Client_Create_Args* client) {
  static bool created = false;
  if (std::exchange(created, true)) std::abort();
  take_over_sigterm();
  return create_real_client(client);
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming): PJRT's name
  static PJRT_Api api = [] {
    take_over_sigterm();
    PJRT_Api copy = cpu_plugin_api();
    create_real_client = copy.PJRT_Client_Create;
    copy.PJRT_Client_Create = create_client;
    return copy;
  }();
  return &api;
}
