#pragma once

#include <string>
#include <vector>

namespace feedbench {

/// One call on a thread's stack.
struct StackFrame {
  std::string function;  ///< "?" if the file has no symbol for it.
  std::string place;     ///< "FILE:LINE", or without line tables the path of the program or library.
};

/// The innermost 32 calls of the calling thread, the innermost first. It allocates memory and reads files.
std::vector<StackFrame> stack_frames();

}  // namespace feedbench
