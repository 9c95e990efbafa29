#pragma once

// What a process does around the start and the end of MPI. The first two set environment variables.

#include <functional>

namespace feedbench {

/// Tells an MPI that has come with the program where its files are, whatever another has put in the
/// environment.
void direct_mpi_to_own_folder();

/// Every rank of Open MPI has hwloc read the host's PCI devices and look for GPUs and displays, which serves
/// only to find the nearest adapter of a fabric. This turns that off where the ranks use shared memory and
/// TCP alone, unless the user has set hwloc's variables.
void spare_mpi_the_devices();

/// Runs a call in which MPI waits for all ranks. Open MPI naps there for 0.1 ms at a time, so a hundred ranks
/// that wait take the CPUs from those that are still starting. This lets the kernel lengthen the naps with
/// the size of the job. Threads that MPI starts meanwhile keep that slack, but wait for sockets and time
/// nothing.
void with_long_naps(const std::function<void()>& call);

}  // namespace feedbench
