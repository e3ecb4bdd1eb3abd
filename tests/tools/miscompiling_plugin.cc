// A PJRT plugin that replaces the pattern $MISCOMPILE_FROM by $MISCOMPILE_TO in each program, as a wrong
// lowering or a faulty compiler would. It leaves the rest to XLA's CPU plugin.
#include <pjrt_c_api.h>

#include <cstdlib>
#include <regex>
#include <string>

#include "cpu_plugin.h"

namespace {

PJRT_Client_Compile* really_compile = nullptr;

PJRT_Error* compile(PJRT_Client_Compile_Args* args) {
  const char* from = std::getenv("MISCOMPILE_FROM");
  const char* to = std::getenv("MISCOMPILE_TO");
  if (from == nullptr || to == nullptr) std::abort();
  const PJRT_Program* given = args->program;
  std::string text = std::regex_replace(std::string(given->code, given->code_size), std::regex(from), to);
  PJRT_Program changed = *given;
  changed.struct_size = PJRT_Program_STRUCT_SIZE;
  changed.code = text.data();
  changed.code_size = text.size();
  args->program = &changed;
  PJRT_Error* error = really_compile(args);
  args->program = given;
  return error;
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {  // NOLINT(readability-identifier-naming): PJRT's name
  static PJRT_Api api = [] {
    PJRT_Api copy = cpu_plugin_api();
    really_compile = copy.PJRT_Client_Compile;
    copy.PJRT_Client_Compile = compile;
    return copy;
  }();
  return &api;
}
