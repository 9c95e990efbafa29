#include "launch/mca_parameters.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/input_file.hpp"
#include "cluster/mpi.hpp"

namespace feedbench {
namespace {

/// The other names of the launcher's own parameters that feedbench reads or sets. With PRRTE, the first is
/// the one to use.
const std::map<std::string, Strings>& other_names(bool has_prrte) {
  static const std::map<std::string, Strings> kBeforePrrte{{"plm_rsh_agent", {"orte_rsh_agent"}}};
  static const std::map<std::string, Strings> kWithPrrte{
      {"oob_tcp_if_exclude", {"prte_if_exclude"}},
      {"oob_tcp_if_include", {"prte_if_include"}},
      {"orte_default_hostfile", {"prte_default_hostfile"}},
      {"orte_keep_fqdn_hostnames", {"prte_keep_fqdn_hostnames"}},
      {"plm_rsh_agent", {"plm_ssh_agent", "prte_ssh_agent", "orte_rsh_agent"}},
      {"plm_rsh_args", {"plm_ssh_args"}},
      {"plm_rsh_no_tree_spawn", {"plm_ssh_no_tree_spawn"}}};
  return has_prrte ? kWithPrrte : kBeforePrrte;
}

Strings all_names_of(const std::string& name, bool has_prrte) {
  const auto& table = other_names(has_prrte);
  Strings names = table.contains(name) ? table.at(name) : Strings();
  names.push_back(name);
  return names;
}

std::string open_mpi_4_name(std::string_view any_name, bool has_prrte) {
  for (const auto& [name, others] : other_names(has_prrte)) {
    if (has(others, any_name)) return name;
  }
  return std::string(any_name);
}

/// The files that Open MPI reads. The first that sets a parameter wins.
Strings mca_files(bool has_prrte) {
  const std::string chosen = environment("OMPI_MCA_mca_base_param_files");
  if (!chosen.empty()) return split(chosen, ",");
  const std::string home = environment("HOME");
  const std::string site = mpi_build().settings_folder;
  Strings files{site + "/openmpi-mca-params-override.conf", home + "/.openmpi/mca-params.conf"};
  if (has_prrte) files.insert(files.end(), {home + "/.prte/mca-params.conf", site + "/prte-mca-params.conf"});
  files.push_back(site + "/openmpi-mca-params.conf");
  return files;
}

std::string_view without_quotes(std::string_view value) {
  const bool is_quoted =
      value.size() >= 2 && value.front() == value.back() && (value.front() == '"' || value.front() == '\'');
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

/// A line is "NAME = VALUE" or "--mca NAME VALUE", and the last one for a name wins. A comment begins with
/// "#".
McaParameters parse_mca_file(std::string_view text, bool has_prrte) {
  McaParameters parameters;
  for_each_line(text, [&](std::string_view whole_line, size_t /*number*/) {
    std::string_view line = trim(whole_line);
    const bool is_option = line.starts_with("-mca ") || line.starts_with("--mca ");
    if (is_option) line = trim(line.substr(line.find(' ')));
    const size_t name_end = line.find_first_of(is_option ? " \t" : "=");
    if (line.starts_with('#') || name_end == std::string_view::npos) return;
    parameters[open_mpi_4_name(trim(line.substr(0, name_end)), has_prrte)] =
        without_quotes(trim(line.substr(name_end + 1)));
  });
  return parameters;
}

}  // namespace

McaParameters mca_parameters_in_files(bool has_prrte) {
  McaParameters parameters;
  for (const std::string& file : mca_files(has_prrte))
    parameters.merge(parse_mca_file(read_file(file).value_or(""), has_prrte));
  return parameters;
}

std::string mca_argument(const Strings& arguments, const std::string& name, bool has_prrte) {
  const Strings names = all_names_of(name, has_prrte);
  for (size_t i = 0; i + 1 < arguments.size(); ++i) {
    if (has(names, arguments[i])) return arguments[i + 1];
  }
  return {};
}

std::string given_mca_parameter(const Strings& arguments, const std::string& name, bool has_prrte) {
  std::string value = mca_argument(arguments, name, has_prrte);
  for (const std::string& each_name : all_names_of(name, has_prrte)) {
    if (value.empty() && has_prrte) value = environment(("PRTE_MCA_" + each_name).c_str());
    if (value.empty()) value = environment(("OMPI_MCA_" + each_name).c_str());
  }
  return value;
}

std::string mca_variable(const std::string& name, bool has_prrte) {
  const auto& table = other_names(has_prrte);
  if (has_prrte && table.contains(name)) return "PRTE_MCA_" + table.at(name).front();
  return "OMPI_MCA_" + name;
}

bool selection_allows(std::string_view selection, const Strings& components) {
  if (selection.empty()) return true;
  const bool excludes = selection.starts_with('^');
  Strings named = split(selection, "^, ");
  // Open MPI 5 has renamed this component, and still takes its old name.
  if (has(named, "vader")) named.emplace_back("sm");
  return std::ranges::all_of(components,
                             [&](const std::string& component) { return has(named, component) != excludes; });
}

}  // namespace feedbench
