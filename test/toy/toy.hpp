#pragma once

// A kind, a format and a back end that lib/ has never heard of. docs/architecture.md walks through them.

#include "bench/registry.hpp"

namespace toy {

/// `browse`: every rank reads the whole dataset some times over, within a budget of bytes.
feedbench::Kind browse_kind();
/// `labelled`: a label of the user's choice, and then the samples.
feedbench::Format labelled_format();
/// shelf://NAME/PATH: a folder of this machine under another name.
feedbench::Backend shelf_backend();

}  // namespace toy
