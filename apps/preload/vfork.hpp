#pragma once

namespace feedbench::preload {

/// Whether this thread may be a child of vfork, since it has called that since `clear_vfork_mark`. Asking the
/// kernel at each open and close would double what they cost.
bool has_vfork_mark();
/// For a thread that has found itself to be the parent.
void clear_vfork_mark();

}  // namespace feedbench::preload
