#pragma once
#include <cstdint>
#include <cstdlib>
#include <cstring>
extern char** environ;
inline int64_t tune(const char* name, int64_t value) {
  const char* e = std::getenv(name);
  return e ? std::atol(e) : value;
}
#define TUNE(name, value) tune(#name, value)
