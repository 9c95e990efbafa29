#pragma once

// Finds runs with similar identities. A failed run, or a run of another program, records fewer facts than a
// complete run of feedbench, so such runs cannot be matched by equality alone.

#include <set>

#include "report/identity.hpp"

namespace feedbench {

/// The facts by which two identities are matched.
struct MatchKey {
  Facts exact;     ///< Both keys must have the same names here, with the same values.
  Facts if_known;  ///< A fact must have the same value in both keys only if both have it.

  /// Matches runs with the same settings and, as far as both recorded it, the same work.
  static MatchKey of_work(const Identity& identity);
  /// Matches runs with the same settings and, as far as both recorded them, the same work, system and labels.
  static MatchKey of_job(const Identity& identity);
  /// Makes the key match only runs with the same labels, and runs whose labels are not known.
  void add_labels(const Identity& identity);
};

/// Finds the entries that match a key without going through all the others, which keeps reports on thousands
/// of runs fast. Entries are numbered from 0, in the order in which they are added. Not thread-safe: even
/// `find` changes the index.
class IdentityIndex {
 public:
  /// Adds an entry with the next number. It may be called between calls of `find`.
  void add(const MatchKey& key);
  /// Hides an entry from every later `find`. The other entries keep their numbers.
  void remove(size_t number) { removed_.insert(number); }
  /// The lowest number, not below `from`, of an entry that matches `key`. Nothing if there is none.
  std::optional<size_t> find(const MatchKey& key, size_t from = 0);

 private:
  /// Entries that have the same `exact` facts, and the same names among their `if_known` facts.
  struct Group {
    /// A lookup table over some of the names of the `if_known` facts.
    struct Table {
      std::map<Strings, std::set<size_t>>
          numbers;         ///< The entries' numbers, by their values for those names.
      size_t indexed = 0;  ///< How many of the group's entries the table has taken in.
    };

    /// The numbers of the entries that have these values for these names. Brings the table up to date first.
    std::set<size_t>& look_up(const Strings& names, const Strings& values);

    std::vector<std::pair<size_t, Facts>> entries;  ///< Each entry's number and `if_known` facts.
    std::map<Strings, Table> tables;  ///< By their names. A table is made when it is first needed.
  };

  /// By the `exact` facts, and then by the names of the `if_known` facts.
  std::map<Facts, std::map<Strings, Group>> groups_;
  std::set<size_t> removed_;
  size_t next_number_ = 0;
};

}  // namespace feedbench
