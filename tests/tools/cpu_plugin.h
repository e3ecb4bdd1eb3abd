#pragma once

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstdlib>

/// The functions of XLA's CPU plugin, for a plugin that replaces some of them.
inline PJRT_Api cpu_plugin_api() {
  void* real = dlopen(RESNET_CPU_PLUGIN, RTLD_NOW | RTLD_LOCAL);
  if (real == nullptr) std::abort();
  return *reinterpret_cast<const PJRT_Api* (*)()>(dlsym(real, "GetPjrtApi"))();
}
