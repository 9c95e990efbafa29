#pragma once

#include <cstddef>

namespace feedbench {

/// Whether a line that is written to both standard output and standard error would show twice in one place.
/// That is so when the two are one file, pipe or terminal, and when standard output is piped to a program
/// such as `tee`, which is likely to print on the terminal that standard error is.
///
/// Under an MPI launcher on this host, it looks at the launcher's streams, to which a rank's are forwarded.
/// It is false where that cannot be told, as under a launcher on another host or under srun.
bool standard_streams_meet();

/// The bytes that lie unread in the pipe of which `descriptor` is either end. 0 for anything but a pipe.
size_t unread_bytes(int descriptor);

}  // namespace feedbench
