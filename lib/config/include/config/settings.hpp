#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/values.hpp"

namespace feedbench {

/// One key that a file or an override has set.
struct Setting {
  enum class Form : uint8_t {
    kText,
    kList,  ///< `value` is "[a, b]".
    kNull,  ///< The key is unset, and `value` is empty.
  };

  std::string key;       ///< Its name in the key table.
  std::string spelling;  ///< As the workload file has it, which is how it is shown.
  std::string value;
  std::string origin;  ///< "my.yaml:12" or "--param"
  Form form = Form::kText;
};

/// A workload as it was written, with its overrides. Every method throws a usage error that says where the
/// fault is. The key table must outlive it.
///
/// Values mean what they mean to Hydra: ${oc.env:NAME} is read, and null unsets a key. A value in a file that
/// cannot be evaluated, such as ???, is a fault only if no override has replaced it by the time it is needed.
class Settings {
 public:
  /// Settings in which every key has its default.
  explicit Settings(const KeyTable& table) : table_(&table) {}
  /// `name` stands for the text in messages and in the list of overrides.
  static Settings from_yaml(const KeyTable& table, std::string_view yaml, const std::string& name);
  /// The config.yaml of a result. Neither it nor an override that is applied to it reads the environment:
  /// interpolations, ??? and ~ are plain text.
  static Settings from_stored_yaml(const KeyTable& table, std::string_view yaml, const std::string& name);
  /// A built-in workload by model and accelerator, or else a YAML file by its path. With no accelerator, any
  /// is taken if `accelerator_matters` is false. If the caller goes on to override the compute time, it says
  /// so with `has_own_time`, and the accelerator may then be any other, or none. Such settings come from the
  /// model's last built-in workload, but have their own name and are not `is_builtin`.
  static Settings load(const KeyTable& table, const std::string& workload, const std::string& accelerator,
                       bool accelerator_matters, bool has_own_time = false);

  /// Applies "KEY=VALUE" or "~KEY" in Hydra's grammar, where the key may have "++workload." in front.
  void apply(std::string_view assignment);
  /// Overrides a key with exactly this text, in which no character has a meaning but a leading "~".
  void set(const std::string& key, const std::string& text);
  /// The value of every key, set or by default, with "~" expanded and relative files taken from
  /// `base_folder`.
  [[nodiscard]] Values values(const std::string& base_folder) const;

  /// The keys whose value, set or by default, is another in `base`. Secrets have no value there.
  [[nodiscard]] std::vector<Setting> differences_from(const Settings& base) const;
  /// The keys that overrides have set.
  [[nodiscard]] Strings overridden_keys() const;
  /// Whether the file or an override has set the key of that name, even to its default.
  [[nodiscard]] bool sets(std::string_view key) const;
  [[nodiscard]] bool is_builtin() const { return builtin_; }
  /// "resnet50_h100", or a file's name without its ending.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const KeyTable& table() const { return *table_; }
  /// Names the settings that change nothing: those without effect anywhere, and those among `idle_keys`,
  /// which have nothing to act on in this job. Also names input that was written and then dropped.
  [[nodiscard]] Strings notes(const Strings& idle_keys) const;
  /// The merged workload under a top key `workload`, which loads again as it is. Secrets are left out.
  [[nodiscard]] std::string to_yaml() const;
  [[nodiscard]] std::string to_json() const;
  /// The workload's name and the overrides, as the list that Hydra writes.
  [[nodiscard]] std::string overrides_to_yaml() const;

 private:
  void add_file(std::string_view yaml, const std::string& name);
  /// Evaluates the value of a setting whose key is known, and checks it.
  void evaluate(const Key& key, Setting& setting) const;
  /// A name is kept as it was given, though Hydra would drop blanks from its end.
  void keep_final_blanks(std::string_view assignment, Setting& setting);
  void add_override(const Setting& setting);
  /// Unsets every key that lies below the section of that spelling.
  void unset_section(const std::string& spelling);
  /// Throws the fault of a value that is still in force and could not be evaluated.
  void require_evaluated() const;
  /// As it was typed, or else the default.
  [[nodiscard]] const std::string& typed_value(const Key& key) const;

  const KeyTable* table_;
  std::string name_;
  bool builtin_ = false;
  bool stored_ = false;
  std::map<std::string, Error> unevaluated_;  ///< By key.
  std::vector<Setting> values_;
  std::vector<Setting> overrides_;
  Strings input_notes_;  ///< On input that may not mean what its author thinks.
};

/// "cosmoflow_a100", "cosmoflow_h100", …
Strings builtin_workloads();
/// A workload's name as the built-in ones are spelled: "llama3_8B" is "llama3-8b".
std::string builtin_spelling(std::string_view name);

}  // namespace feedbench
