#pragma once

#include <mpi.h>

/// MPI is loaded at its first use. So a process alone starts without it, and a package need not bring it.
namespace resnet {

/// Throws Error if the library or the name is missing.
void* mpi_symbol(const char* name);

}  // namespace resnet

/// Each place in the code looks its name up once.
#define RESNET_MPI_SYMBOL(name)                             \
  [] {                                                      \
    static void* const address = resnet::mpi_symbol(#name); \
    return address;                                         \
  }()

/// A function, as in RESNET_MPI(Comm_rank)(MPI_COMM_WORLD, &rank).
#define RESNET_MPI(name) reinterpret_cast<decltype(&MPI_##name)>(RESNET_MPI_SYMBOL(MPI_##name))

// Open MPI's constants, such as MPI_COMM_WORLD, are the addresses of its variables.
#ifdef OMPI_PREDEFINED_GLOBAL
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, variable) static_cast<type>(RESNET_MPI_SYMBOL(variable))
#endif
