#pragma once

// What the libFuzzer targets share. An Error is a right answer to bad input; anything else is a finding.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/bytes.hpp"
#include "base/error.hpp"

inline void tolerate(const auto& action) {
  try {
    action();
  } catch (const feedbench::Error&) {
    return;
  }
}

/// Writes a file in the current folder, for a parser that takes a path.
inline std::string saved(const std::string& name, feedbench::Bytes bytes) {
  std::filesystem::create_directories(std::filesystem::absolute(name).parent_path());
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

/// Each target defines it. The first byte of an input chooses among the target's parsers.
void fuzz(unsigned choice, feedbench::Bytes bytes);
