#pragma once

#include <set>

#include "report/identity.hpp"

namespace feedbench {

/// What a search among identities goes by.
struct Likeness {
  Facts equal;     ///< Must be the same in both.
  Facts agreeing;  ///< Must be the same where both have the name.

  /// Matches those that were asked to do the same, as far as both say.
  static Likeness of_work(const Identity& identity);
  /// The same, and on the same system.
  static Likeness of_job(const Identity& identity);
};

/// Finds the entries that match a likeness, without going through the others. Entries are numbered from 0, in
/// the order in which they are added.
class IdentityIndex {
 public:
  /// Adds an entry, at any time.
  void add(const Likeness& likeness);
  /// No later search finds that entry.
  void remove(size_t number) { removed_.insert(number); }
  /// The lowest number of an entry that matches, from `from` on.
  std::optional<size_t> find(const Likeness& likeness, size_t from = 0);

 private:
  /// Entries that have the same `equal` facts, and `agreeing` ones of the same names.
  struct Group {
    /// Numbers of entries, by their values for some of those names.
    struct Table {
      std::map<Strings, std::set<size_t>> numbers;
      size_t entered = 0;  ///< It has that many of the first entries.
    };

    /// The entries that have these values for these names.
    std::set<size_t>& having(const Strings& names, const Strings& values);

    std::vector<std::pair<size_t, Facts>> entries;
    std::map<Strings, Table> tables;  ///< By the names. Each is made when it is first needed.
  };

  std::map<Facts, std::map<Strings, Group>> groups_;
  std::set<size_t> removed_;
  size_t count_ = 0;
};

}  // namespace feedbench
