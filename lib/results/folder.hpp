#pragma once

#include "base/files.hpp"
#include "results/run.hpp"

namespace feedbench {

/// A results folder, held against other runs for as long as this object lives.
class ResultsFolder {
 public:
  /// Makes and locks the folder, and moves any result that it holds to earlier/N/.
  ResultsFolder(std::string path, const std::string& log_name, const std::string& config_folder);
  ResultsFolder(const ResultsFolder&) = delete;
  ResultsFolder& operator=(const ResultsFolder&) = delete;
  ~ResultsFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Where the earlier result went, if there was one.
  [[nodiscard]] const std::string& moved_to() const { return moved_to_; }

  void log(std::string_view text);
  void publish(const std::string& name, const std::string& text);
  /// Adds an epoch to a rank's file, which is whole JSON after each call.
  void add_steps(const RunResult& run, const RankSteps& steps);

 private:
  void lock();
  void move_earlier_result(Strings names);

  std::string path_;
  std::string moved_to_;
  Descriptor lock_;
  std::string log_path_;
  Descriptor log_;
};

}  // namespace feedbench
