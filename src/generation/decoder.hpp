#pragma once

#include <wgops/generator.hpp>

#include <string>

namespace wgops::generation {

/// The inputs that a `Decoder` has beside its caches.
inline const std::string kTokens = "generator/tokens";  ///< int64 (1, count)
inline const std::string kLength = "generator/length";  ///< int64 (1): how many tokens the caches hold
inline const std::string kRows =
    "generator/rows";  ///< for the host: the rows of the caches to attend to, no fewer

/// An exporter's graph, changed so that its caches keep one shape and its mask and positions follow from
/// `kLength`. Its outputs are the last token's logits as a list, and then the caches.
struct Decoder {
  Decoder(Graph exported, std::int64_t asked_capacity);

  Graph graph;
  std::int64_t capacity = 0;
  TensorSpec logits;
  std::vector<std::pair<std::string, TensorSpec>> caches;
  /// Each cache is filled from its start, and may be its own output. Otherwise the last token's row is its
  /// last.
  bool in_place = false;
  /// `kRows` may be more than the length, and so the same for every token.
  bool masks_spare_rows = false;
};

}  // namespace wgops::generation
