#pragma once
#include <cstdint>
#include <cstdlib>
inline int64_t tune(const char* name, int64_t value) {
  const char* e = std::getenv(name);
  return e ? std::atol(e) : value;
}
#define TUNE(name, value)                        \
  ([] {                                          \
    static const int64_t v = tune(#name, value); \
    return v;                                    \
  }())
