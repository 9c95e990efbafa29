// The files of torch.distributed.checkpoint, with its default planner and its FileSystemWriter.
//
// The state is a list of items: for each of the model's tensors its weights, and AdamW's step and two moving
// averages. A rank writes its items one after another into one file. An item is either sharded, so that each
// copy of the model has a range of its rows, or replicated, and then one copy writes it for all.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/bytes.hpp"
#include "model_shape.hpp"
#include "rank_files.hpp"

namespace feedbench {
namespace {

// The sizes in these two groups were measured on files of PyTorch 2.10.

/// torch.save puts each tensor, and each other value, in a ZIP archive of its own, which adds this much.
constexpr uint64_t kTensorFramingBytes = 1577;
constexpr uint64_t kValueFramingBytes = 1261;
/// The optimizer's settings, such as its learning rate, are each an item.
constexpr uint64_t kOptimizerSettings = 12;

/// The metadata is a pickle that says where each part of each item lies.
constexpr uint64_t kMetadataBaseBytes = 3638;
constexpr uint64_t kMetadataBytesPerTensor = 767;
constexpr uint64_t kMetadataBytesPerShard = 180;
constexpr uint64_t kMetadataBytesPerWholeItem = 160;

/// The slice of a tensor that tensor parallelism leaves to one rank.
struct Tensor {
  uint64_t rows = 0;
  uint64_t columns = 1;
};

/// The tensors of a layer, which is numbered as in `LayerRange`.
std::vector<Tensor> tensors_of(const ModelSettings& model, uint64_t layer) {
  const auto sliced = [&](uint64_t length) { return divide_up(length, model.tensor_parallelism); };
  const uint64_t hidden = model.hidden_size;
  const Tensor norm{.rows = sliced(hidden)};
  if (layer == 0 || layer == model.layers + 1)
    return {{.rows = sliced(model.vocabulary_size), .columns = hidden}};
  if (layer == model.layers + 2) return {norm};

  const Tensor query{.rows = sliced(hidden), .columns = hidden};
  const Tensor key_or_value{.rows = sliced(key_value_size(model)), .columns = hidden};
  const Tensor attention_output{.rows = hidden, .columns = sliced(hidden)};
  const Tensor gate_or_up{.rows = sliced(model.feed_forward_size), .columns = hidden};
  const Tensor down{.rows = hidden, .columns = sliced(model.feed_forward_size)};
  return {query, key_or_value, key_or_value, attention_output, gate_or_up, down, gate_or_up, norm, norm};
}

struct RowRange {
  uint64_t first = 0;
  uint64_t end = 0;  ///< One past the last.
};

/// One entry of the state.
struct Item {
  uint64_t rows = 0;
  uint64_t row_bytes = 0;
  uint64_t framing_bytes = kTensorFramingBytes;
  bool is_sharded = false;
  uint64_t writer = 0;  ///< For an item that is not sharded, the copy that writes it.

  /// For a sharded item. As in torch.chunk, the last copies may get fewer rows, or none.
  [[nodiscard]] RowRange rows_of(uint64_t copy, uint64_t copies) const {
    const uint64_t rows_per_copy = divide_up(rows, copies);
    return {.first = std::min(copy * rows_per_copy, rows), .end = std::min((copy + 1) * rows_per_copy, rows)};
  }

  /// What the item takes in a copy's file.
  [[nodiscard]] uint64_t bytes_in_file(uint64_t copy, uint64_t copies) const {
    if (!is_sharded) return copy == writer ? framing_bytes + (rows * row_bytes) : 0;
    const RowRange own = rows_of(copy, copies);
    return framing_bytes + ((own.end - own.first) * row_bytes);
  }

  auto operator<=>(const Item&) const = default;
};

/// Gives each item that is not sharded to the copy with the fewest bytes so far. PyTorch goes through the
/// first rank's items first, so it has by then counted only that rank's shards.
void choose_writers(std::vector<Item>& items, uint64_t copies) {
  uint64_t bytes_of_first = 0;
  std::set<std::pair<uint64_t, uint64_t>> others;  // The bytes, and then the copy.
  for (uint64_t copy = 1; copy < copies && copy <= items.size(); ++copy) others.emplace(0, copy);

  for (Item& item : items) {
    const uint64_t rows = item.is_sharded ? item.rows_of(0, copies).end : item.rows;
    const uint64_t bytes = std::max<uint64_t>(rows * item.row_bytes, 1);
    if (item.is_sharded || others.empty() || bytes_of_first <= others.begin()->first) {
      bytes_of_first += bytes;
      continue;
    }
    const auto [bytes_before, copy] = *others.begin();
    others.erase(others.begin());
    others.emplace(bytes_before + bytes, copy);
    item.writer = copy;
  }
}

/// The items of one pipeline stage.
struct StageItems {
  StageItems(const ModelSettings& model, uint64_t stage, uint64_t copies) {
    std::vector<Tensor> all;
    const LayerRange layers = layers_of(model, stage);
    for (uint64_t layer = layers.first; layer < layers.end; ++layer)
      std::ranges::copy(tensors_of(model, layer), std::back_inserter(all));
    tensors = all.size();

    for (const Tensor& tensor : all) {
      items.push_back({.rows = tensor.rows,
                       .row_bytes = tensor.columns * bytes_per_number(model.weight_type),
                       .is_sharded = model.zero_stage == 3});
    }
    for (const Tensor& tensor : all) {
      const Item step;
      const Item average{.rows = tensor.rows,
                         .row_bytes = tensor.columns * bytes_per_number(model.optimizer_type),
                         .is_sharded = model.zero_stage > 0};
      items.insert(items.end(), {step, average, average});
    }
    items.insert(items.end(), kOptimizerSettings, {.framing_bytes = kValueFramingBytes});

    choose_writers(items, copies);
    for (const Item& item : items) {
      if (item.is_sharded) {
        ++sharded_counts[item];
      } else {
        replicated_bytes[item.writer] += item.bytes_in_file(item.writer, copies);
      }
    }
  }

  uint64_t tensors = 0;
  std::vector<Item> items;  ///< In the order of a file.
  // The same items, summed so that a file's size takes no pass over all of them.
  std::map<Item, uint64_t> sharded_counts;
  std::map<uint64_t, uint64_t> replicated_bytes;  ///< By the copy that writes them.
};

class PyTorchFiles final : public RankFiles {
 public:
  PyTorchFiles(ModelSettings model, uint64_t copies) : model_(std::move(model)), copies_(copies) {
    for (uint64_t stage = 0; stage < model_.pipeline_parallelism; ++stage)
      stages_.emplace_back(model_, stage, copies);
  }

  [[nodiscard]] CheckpointFiles files_of(uint64_t rank) const override {
    CheckpointFiles files;
    const uint64_t bytes = data_bytes_of(rank);
    if (bytes > 0) files[data_file_of(rank)] = bytes;
    if (rank == 0) files[kMetadataFile] = metadata_bytes();
    return files;
  }

  [[nodiscard]] Totals totals_of(uint64_t rank) const override {
    const uint64_t bytes = data_bytes_of(rank);
    if (rank == 0) return {.bytes = bytes + metadata_bytes(), .files = 2};
    return {.bytes = bytes, .files = bytes > 0 ? 1U : 0U};
  }

  [[nodiscard]] std::vector<FileReads> reads_of(uint64_t rank, uint64_t saved_copies) const override {
    const PyTorchFiles saved(model_, saved_copies);
    const uint64_t metadata = saved.metadata_bytes();
    std::vector<FileReads> reads{{.file = kMetadataFile,
                                  .size = metadata,
                                  .ranges = {{.offset = 0, .length = metadata}},
                                  .shared_bytes = rank == 0 ? 0 : metadata}};
    const uint64_t copy = rank / model_.ranks_per_copy();
    const std::vector<Item>& items = saved.stages_[stage_of(model_, rank)].items;
    for (const auto& [saver, wanted] : wanted_items(items, copy, saved_copies)) {
      const uint64_t saver_rank = (saver * model_.ranks_per_copy()) + (rank % model_.ranks_per_copy());
      FileReads of_file{.file = data_file_of(saver_rank)};
      for (size_t index = 0; index < items.size(); ++index) {
        const uint64_t bytes = items[index].bytes_in_file(saver, saved_copies);
        const auto found = wanted.find(index);
        if (found != wanted.end()) of_file.add({.offset = of_file.size, .length = bytes});
        if (found != wanted.end() && found->second == Reader::kLater) of_file.shared_bytes += bytes;
        of_file.size += bytes;
      }
      reads.push_back(std::move(of_file));
    }
    return reads;
  }

 private:
  /// Whether a copy is the lowest of those that read a saved item.
  enum class Reader : uint8_t { kFirst, kLater };
  /// By the copy that has saved them, and then by their index.
  using WantedItems = std::map<uint64_t, std::map<size_t, Reader>>;

  /// The saved items in which a copy has rows. torch.load reads each of them whole, however few those are.
  [[nodiscard]] WantedItems wanted_items(const std::vector<Item>& saved, uint64_t copy,
                                         uint64_t saved_copies) const {
    WantedItems wanted;
    for (size_t index = 0; index < saved.size(); ++index) {
      const Item& item = saved[index];
      if (!item.is_sharded) {
        wanted[item.writer][index] = copy == 0 ? Reader::kFirst : Reader::kLater;
        continue;
      }
      const RowRange own = item.rows_of(copy, copies_);
      const uint64_t rows_per_saver = item.rows_of(0, saved_copies).end;
      for (uint64_t row = own.first; row < own.end; row += rows_per_saver - (row % rows_per_saver))
        wanted[row / rows_per_saver][index] = row % rows_per_saver == 0 ? Reader::kFirst : Reader::kLater;
    }
    return wanted;
  }

  static std::string data_file_of(uint64_t rank) { return fmt::format("__{}_0.distcp", rank); }

  [[nodiscard]] uint64_t data_bytes_of(uint64_t rank) const {
    const StageItems& stage = stages_[stage_of(model_, rank)];
    const uint64_t copy = rank / model_.ranks_per_copy();
    uint64_t bytes = stage.replicated_bytes.contains(copy) ? stage.replicated_bytes.at(copy) : 0;
    for (const auto& [item, count] : stage.sharded_counts) bytes += count * item.bytes_in_file(copy, copies_);
    return bytes;
  }

  [[nodiscard]] uint64_t metadata_bytes() const {
    const auto bytes_of_item = [&](bool is_sharded) {
      return model_.tensor_parallelism *
             (is_sharded ? copies_ * kMetadataBytesPerShard : kMetadataBytesPerWholeItem);
    };
    const uint64_t bytes_per_tensor = kMetadataBytesPerTensor + bytes_of_item(model_.zero_stage == 3) +
                                      (2 * bytes_of_item(model_.zero_stage > 0));
    uint64_t tensors = 0;
    for (const StageItems& stage : stages_) tensors += stage.tensors;
    return kMetadataBaseBytes + (tensors * bytes_per_tensor);
  }

  ModelSettings model_;
  uint64_t copies_;
  std::vector<StageItems> stages_;
};

}  // namespace

std::unique_ptr<RankFiles> pytorch_files(const ModelSettings& model, uint64_t copies) {
  return std::make_unique<PyTorchFiles>(model, copies);
}

}  // namespace feedbench
