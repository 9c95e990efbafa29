#pragma once

// What a bundle will hold of a tree of results, and what it will not.

#include <set>

#include "listing.hpp"
#include "searches.hpp"

namespace feedbench {

/// The results and searches that can be packed, numbered from 1 in that order whatever is selected.
class BundleContents {
 public:
  /// Sorts the `results` of a tree, and its searches, into those that can be packed and those that cannot. A
  /// search that would fail its check cannot. All are selected. The results must outlive this object.
  BundleContents(const Registry& registry, const std::vector<Result>& results, StoredTree tree);

  /// Narrows the selection by words as the user has typed them: numbers and workloads, of which an item must
  /// have one, and labels as NAME=VALUE, of which it must have one for each NAME. Throws a usage error for a
  /// word that no item has, and when no result remains.
  void select(const Strings& words);

  /// The selected results, in order.
  [[nodiscard]] std::vector<const Result*> results() const;
  /// The selected searches, in order. They lie in this object.
  [[nodiscard]] std::vector<const SearchFiles*> searches() const;
  /// Sentences on the runs and results that cannot be packed or were set apart.
  [[nodiscard]] const Strings& warnings() const { return warnings_; }

  /// The whole list for people. `verb` is "Packing" or "Would pack".
  [[nodiscard]] std::string text(const std::string& verb) const;
  /// The same as an object with the members `contents` and `left_out`.
  [[nodiscard]] Json json() const;

 private:
  struct Item {
    ListedItem listed;
    const Result* result = nullptr;     ///< Null for a search.
    std::optional<SearchFiles> search;  ///< Nothing for a result.
    std::string search_name;            ///< That of the search's folder in the tree.
    bool is_selected = true;
  };

  void add_result(const Result& result);
  void add_search(const Registry& registry, const StoredSearch& stored);
  /// The runs that go with an item although a report leaves them out: warm-ups, and the full runs of
  /// searches.
  [[nodiscard]] std::set<std::string> names_of_accompanying_runs() const;

  std::vector<Item> items_;
  std::vector<Remark> left_out_;
  Strings warnings_;
};

/// Whether the result's runs measured the ceiling, and so had no goal.
bool is_flat_out_result(const Result& result);

}  // namespace feedbench
