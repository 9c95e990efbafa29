// This calls libdw itself, since no library for stack traces is packaged by Debian, RHEL and conda-forge
// alike.

#include "stack_trace.hpp"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <span>

namespace feedbench {
namespace {

constexpr int kMaxStackFrames = 32;

std::string function_at(Dwfl_Module* module, Dwarf_Addr address) {
  const char* symbol = dwfl_module_addrname(module, address);
  if (symbol == nullptr) return "?";
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : symbol;
}

std::string place_of(Dwfl_Module* module, Dwarf_Addr address) {
  int line = 0;
  const char* source =
      dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line, nullptr, nullptr, nullptr);
  if (source != nullptr) return fmt::format("{}:{}", source, line);
  const char* file = dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return file != nullptr ? file : "?";
}

/// Keeps libdw to the line tables inside each file. Its own search may download them from a server.
int find_no_debug_file(Dwfl_Module* /*module*/, void** /*user_data*/, const char* /*name*/,
                       Dwarf_Addr /*base*/, const char* /*file*/, const char* /*debug_link*/,
                       GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

}  // namespace

std::vector<StackFrame> stack_frames() {
  std::array<void*, kMaxStackFrames> return_addresses{};
  const int depth = backtrace(return_addresses.data(), kMaxStackFrames);

  const Dwfl_Callbacks callbacks{.find_elf = dwfl_linux_proc_find_elf, .find_debuginfo = find_no_debug_file};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> process(dwfl_begin(&callbacks), dwfl_end);
  if (!process) return {};
  dwfl_linux_proc_report(process.get(), getpid());
  dwfl_report_end(process.get(), nullptr, nullptr);

  std::vector<StackFrame> frames;
  for (void* return_address : std::span(return_addresses.data(), depth)) {
    // A return address lies just after the call.
    const Dwarf_Addr address = reinterpret_cast<Dwarf_Addr>(return_address) - 1;
    Dwfl_Module* module = dwfl_addrmodule(process.get(), address);
    frames.push_back({.function = function_at(module, address), .place = place_of(module, address)});
  }
  return frames;
}

}  // namespace feedbench
