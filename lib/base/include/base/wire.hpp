#pragma once

// Values as bytes, between processes of one feedbench version. Never a stored format. Include it in sources
// only.

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>

namespace feedbench {

template <class T>
std::string pack(const T& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class T>
T unpack(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  cereal::BinaryInputArchive archive(stream);
  T value{};
  archive(value);
  return value;
}

}  // namespace feedbench
