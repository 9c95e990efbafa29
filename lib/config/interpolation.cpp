#include "interpolation.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "hydra_syntax.hpp"

namespace feedbench {
namespace {

constexpr std::string_view kOpening = "${";
constexpr size_t kLongestInterpolatedBytes = kMiB;
constexpr const char* kFixForInterpolation =
    "give the value itself, ${oc.env:NAME} or ${oc.env:NAME,DEFAULT}; a plain ${ is written \\${";

/// A text, split at its first "${".
struct SplitAtOpening {
  std::string_view before;  ///< Up to the backslashes, or the whole text if it has no "${".
  size_t backslashes = 0;   ///< Directly before the "${". Each pair of them stands for one backslash.
  std::string_view rest;    ///< From the "${" on. Empty if there is none.

  /// Whether a backslash is left over, which makes the "${" plain text.
  [[nodiscard]] bool is_escaped() const { return backslashes % 2 == 1; }
};

SplitAtOpening split_at_opening(std::string_view text) {
  const size_t opening = text.find(kOpening);
  if (opening == std::string_view::npos) return {.before = text};
  const size_t backslashes = final_backslashes(text.substr(0, opening));
  return {.before = text.substr(0, opening - backslashes),
          .backslashes = backslashes,
          .rest = text.substr(opening)};
}

/// Evaluates interpolations, whose arguments may hold further ones. In every method `depth` is the number of
/// interpolations around the text, and an empty result is null.
class Interpolator {
 public:
  explicit Interpolator(bool secret) : secret_(secret) {}

  [[nodiscard]] std::optional<std::string> evaluate_text(std::string_view text, size_t depth) const {
    if (depth > kDeepestBrackets) {
      throw usage_error(fmt::format("nests interpolations past the limit of {} levels", kDeepestBrackets),
                        kFixForInterpolation);
    }
    std::string out;
    std::string_view unread = text;
    while (!unread.empty()) {
      const SplitAtOpening parts = split_at_opening(unread);
      out += parts.before;
      out.append(parts.backslashes / 2, '\\');
      unread = parts.rest;
      if (unread.empty()) break;
      if (parts.is_escaped()) {
        out += kOpening;
        unread.remove_prefix(kOpening.size());
        continue;
      }
      const auto braces = leading_bracket(unread.substr(1));
      if (!braces) throw usage_error("has a ${ that is not closed", kFixForInterpolation);
      const std::string_view written = unread.substr(0, 1 + braces->length);
      const std::optional<std::string> value = evaluate_interpolation(written, braces->items, depth);
      if (written == text) return value;
      // Amid other text, OmegaConf spells null as Python does.
      out += value.value_or("None");
      if (out.size() > kLongestInterpolatedBytes)
        throw usage_error("expands past the limit of 1 MiB", kFixForInterpolation);
      unread.remove_prefix(written.size());
    }
    return out;
  }

 private:
  /// `written` is a whole ${…}, and `items` are the pieces between its commas: "oc.env:NAME" and a default.
  [[nodiscard]] std::optional<std::string> evaluate_interpolation(std::string_view written,
                                                                  const std::vector<std::string_view>& items,
                                                                  size_t depth) const {
    const size_t colon = items[0].find(':');
    const bool reads_variable =
        colon != std::string_view::npos && trim(items[0].substr(0, colon)) == "oc.env";
    if (!reads_variable || items.size() > 2 || !written.ends_with('}')) {
      const std::string shown =
          secret_ ? "an interpolation" : fmt::format("the interpolation {:.200}", written);
      throw usage_error(fmt::format("has {}, which feedbench does not evaluate", shown),
                        kFixForInterpolation);
    }

    // The default is evaluated first, so a fault in it is reported even when the variable is set.
    const bool has_default = items.size() == 2;
    std::optional<std::string> default_value;
    if (has_default) default_value = evaluate_argument(items[1], depth);

    const std::string_view written_name = without_padding(items[0].substr(colon + 1));
    const std::string name = evaluate_argument(written_name, depth).value_or("");
    if (const char* value = std::getenv(name.c_str())) return value;
    if (has_default) return default_value;
    throw usage_error(fmt::format("reads the environment variable {:.200}, which is not set", written_name),
                      "export it, or give a default: ${oc.env:NAME,DEFAULT}");
  }

  [[nodiscard]] std::optional<std::string> evaluate_argument(std::string_view item, size_t depth) const {
    const std::string_view word = without_padding(item);
    if (is_null_word(word)) return std::nullopt;
    return evaluate_text(unquoted(word), depth + 1);
  }

  bool secret_;
};

}  // namespace

std::optional<std::string> interpolate(std::string_view text, bool secret) {
  std::optional<std::string> value = Interpolator(secret).evaluate_text(text, 0);
  if (value == "???") {
    throw usage_error("is ???, which marks a value that must be given",
                      "give it one, in the file or as an override");
  }
  return value;
}

std::string without_interpolation_escapes(std::string_view text) {
  std::string out;
  for (;;) {
    const SplitAtOpening parts = split_at_opening(text);
    out += parts.before;
    if (parts.rest.empty()) return out;
    const size_t kept_backslashes = parts.is_escaped() ? parts.backslashes / 2 : parts.backslashes;
    out.append(kept_backslashes, '\\');
    out += kOpening;
    text = parts.rest.substr(kOpening.size());
  }
}

std::string with_interpolation_escapes(std::string_view value) {
  std::string out;
  for (;;) {
    const SplitAtOpening parts = split_at_opening(value);
    out += parts.before;
    if (parts.rest.empty()) return out;
    // The value's own backslashes are doubled, and one more escapes the "${".
    out.append((2 * parts.backslashes) + 1, '\\');
    out += kOpening;
    value = parts.rest.substr(kOpening.size());
  }
}

}  // namespace feedbench
