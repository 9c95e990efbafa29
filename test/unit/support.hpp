#pragma once

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>

#include "base/error.hpp"
#include "base/ownership.hpp"
#include "base/text.hpp"
#include "catch.hpp"

namespace feedbench {

/// What a user would see of the Error that `action` throws, or "no error".
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.text();
  }
  return "no error";
}

/// The code of the Error that `action` throws, or nothing.
inline std::optional<ErrorCode> code_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code;
  }
  return std::nullopt;
}

inline void check_error(const std::function<void()>& action, const std::string& part) {
  const std::string text = error_of(action);
  INFO(text << "\nshould have: " << part);
  CHECK(contains(text, part));
}

struct TemporaryFolder {
  TemporaryFolder() { REQUIRE(mkdtemp(path.data()) != nullptr); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }
  std::string path = std::filesystem::temp_directory_path() / "feedbench-XXXXXX";
};

}  // namespace feedbench
