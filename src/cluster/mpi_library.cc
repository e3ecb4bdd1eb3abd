#include "cluster/mpi_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace resnet {
namespace {

void* load_mpi() {
  // The loader's search comes first, as for a linked library, and then the folder that the build found it in.
  for (const char* file : {RESNET_MPI_SONAME, RESNET_MPI_FOLDER "/" RESNET_MPI_SONAME}) {
    // Global, because MPI's own plugins take their symbols from it.
    if (void* library = dlopen(file, RTLD_NOW | RTLD_GLOBAL)) return library;
  }
  fail(
      "several ranks were started, but MPI cannot be loaded ({}); install the MPI that has {}, or add its "
      "folder to LD_LIBRARY_PATH",
      dlerror(), RESNET_MPI_SONAME);
}

}  // namespace

void* mpi_symbol(const char* name) {
  [[maybe_unused]] static void* const library = load_mpi();
  // Not in `library` alone: a profiler that was preloaded takes the place of MPI's functions.
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr)
    fail("{}: has no {}; use the MPI that resnet was built with", RESNET_MPI_SONAME, name);
  return address;
}

}  // namespace resnet
