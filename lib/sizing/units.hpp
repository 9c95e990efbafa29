#pragma once

// Sizes, rates and links as those who sell storage write them.

#include <cstdint>
#include <string>

#include "base/json_fwd.hpp"

namespace feedbench {

/// In decimal units: "40.0 TB".
std::string format_decimal(double bytes);
/// In decimal and binary units: "40.0 TB (36.4 TiB)". `per` follows each unit, as "/s" does.
std::string format_both(double bytes, std::string_view per = "");
/// A count or a factor, with three significant digits or more and no exponent: "0.0123", "4.16", "399416".
std::string format_amount(double amount);
/// A whole number for JSON, which stays a floating-point one where it is past 64 bits.
Json whole_json(double number);

/// The share of a link's speed that is left for data after the headers of its protocols.
constexpr double kUsableLinkShare = 0.9;

/// The fewest and slowest standard links that carry a rate.
struct Links {
  double count = 0;  ///< A whole number, above 1 only for the fastest link.
  uint64_t gbit_per_second = 0;

  static Links ethernet_for(double bytes_per_second);
  static Links infiniband_for(double bytes_per_second);
  /// "25 Gbit/s", or "2 × 800 Gbit/s".
  [[nodiscard]] std::string describe() const;
};

/// A rate in 10^9 bits a second.
constexpr double to_gbit(double bytes_per_second) { return bytes_per_second * 8 / 1e9; }

}  // namespace feedbench
