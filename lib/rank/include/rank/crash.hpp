#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace feedbench {

/// How each line of a stack trace begins.
constexpr std::string_view kTraceMark = "  [rank ";

/// On a fatal signal, writes an error that names rank, host and signal to standard error, then a stack trace,
/// and dies of that signal. `render` is called now, so that the first part needs nothing of a broken process.
void report_crashes(int rank, const std::function<std::string(const Error&)>& render);

}  // namespace feedbench
