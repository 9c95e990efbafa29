#include "interpolation.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "hydra_syntax.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kOpening = "${";
constexpr size_t kLongestInterpolated = kMiB;

/// The text up to the next "${", and the backslashes directly before that. Each pair of them stands for one,
/// and one that is left over makes the "${" plain text.
struct Stretch {
  std::string_view plain;
  size_t backslashes = 0;
  std::string_view rest;  ///< From the "${" on. Empty when there is none.
};

Stretch first_stretch(std::string_view text) {
  const size_t opening = text.find(kOpening);
  if (opening == std::string_view::npos) return {.plain = text};
  const size_t backslashes = final_backslashes(text.substr(0, opening));
  return {.plain = text.substr(0, opening - backslashes),
          .backslashes = backslashes,
          .rest = text.substr(opening)};
}

class Interpolator {
 public:
  explicit Interpolator(bool secret) : secret_(secret) {}

  [[nodiscard]] std::optional<std::string> resolve(std::string_view whole, size_t depth) const {
    if (depth > kDeepestBrackets)
      throw usage_error(fmt::format("nests interpolations past the limit of {} levels", kDeepestBrackets),
                        kFix);
    std::string out;
    for (std::string_view text = whole; !text.empty();) {
      const Stretch stretch = first_stretch(text);
      out.append(stretch.plain).append(stretch.backslashes / 2, '\\');
      text = stretch.rest;
      if (text.empty()) break;
      if (stretch.backslashes % 2 == 1) {
        out += kOpening;
        text.remove_prefix(kOpening.size());
        continue;
      }
      const auto braces = leading_bracket(text.substr(1));
      if (!braces) throw usage_error("has a ${ that is not closed", kFix);
      const std::string_view written = text.substr(0, 1 + braces->length);
      const std::optional<std::string> value = evaluate(written, braces->items, depth);
      if (written == whole) return value;
      // Amid other text, OmegaConf spells null as Python does.
      out += value.value_or("None");
      if (out.size() > kLongestInterpolated) throw usage_error("expands past the limit of 1 MiB", kFix);
      text.remove_prefix(written.size());
    }
    return out;
  }

 private:
  static constexpr const char* kFix =
      "give the value itself, ${oc.env:NAME} or ${oc.env:NAME,DEFAULT}; a plain ${ is written \\${";

  [[nodiscard]] std::optional<std::string> evaluate(std::string_view written,
                                                    const std::vector<std::string_view>& items,
                                                    size_t depth) const {
    const size_t colon = items[0].find(':');
    const bool reads_variable =
        colon != std::string_view::npos && trim(items[0].substr(0, colon)) == "oc.env";
    if (!reads_variable || items.size() > 2 || !written.ends_with('}')) {
      const std::string shown =
          secret_ ? "an interpolation" : fmt::format("the interpolation {:.200}", written);
      throw usage_error(fmt::format("has {}, which feedbench does not evaluate", shown), kFix);
    }
    const std::string_view name = without_padding(items[0].substr(colon + 1));
    std::optional<std::string> fallback = items.size() == 2 ? argument(items[1], depth) : std::nullopt;
    if (const char* value = std::getenv(argument(name, depth).value_or("").c_str())) return value;
    if (items.size() == 2) return fallback;
    throw usage_error(fmt::format("reads the environment variable {:.200}, which is not set", name),
                      "export it, or give a default: ${oc.env:NAME,DEFAULT}");
  }

  [[nodiscard]] std::optional<std::string> argument(std::string_view item, size_t depth) const {
    const std::string_view word = without_padding(item);
    return is_null_word(word) ? std::nullopt : resolve(unquoted(word), depth + 1);
  }

  bool secret_;
};

}  // namespace

std::optional<std::string> interpolate(std::string_view text, bool secret) {
  std::optional<std::string> value = Interpolator(secret).resolve(text, 0);
  if (value != "???") return value;
  throw usage_error("is ???, which marks a value that must be given",
                    "give it one, in the file or as an override");
}

std::string without_interpolation_escapes(std::string_view text) {
  std::string out;
  for (;;) {
    const Stretch stretch = first_stretch(text);
    const bool escaped = stretch.backslashes % 2 == 1;
    out.append(stretch.plain).append(escaped ? stretch.backslashes / 2 : stretch.backslashes, '\\');
    if (stretch.rest.empty()) return out;
    out += kOpening;
    text = stretch.rest.substr(kOpening.size());
  }
}

std::string with_interpolation_escapes(std::string_view value) {
  std::string out;
  for (;;) {
    const Stretch stretch = first_stretch(value);
    out += stretch.plain;
    if (stretch.rest.empty()) return out;
    out.append((2 * stretch.backslashes) + 1, '\\').append(kOpening);
    value = stretch.rest.substr(kOpening.size());
  }
}

}  // namespace feedbench
