#include "kernels/map/sources.hpp"

#include <algorithm>

namespace wgops::kernels {

Sources::Sources(const Planner& planner, std::span<const Leaf> leaves) {
  const auto add = [&](Slot slot, ByteRange range) {
    fit_ = fit_ && planner.fits(slot, range);
    auto source = std::ranges::find(sources_, slot, &Source::slot);
    if (source == sources_.end()) source = sources_.insert(source, {slot, range});
    source->range = {std::min(source->range.begin, range.begin), std::max(source->range.end, range.end)};
    source->shared = ++source->reads > 1 && planner.fits(slot, source->range);
  };
  for (const Leaf& leaf : leaves) {
    if (leaf.kind == Leaf::Kind::load) add(leaf.slot, leaf.range());
    if (leaf.lookup) add(leaf.lookup->slot, leaf.index_range());
  }
}

std::int64_t Sources::bindings() const {
  std::int64_t count = 0;
  for (const Source& source : sources_) count += source.shared ? 1 : source.reads;
  return count;
}

std::int64_t Sources::reader(DispatchBuilder& builder, const std::string& name, const View& view,
                             ByteRange range, std::int64_t bytes, std::int64_t alignment) {
  Source& source = *std::ranges::find(sources_, view.slot, &Source::slot);
  if (!source.shared) return builder.reader(name, view, range, bytes, alignment);
  if (source.binding.empty()) {
    source.binding = name;
    source.origin = builder.bind(name, source.slot, source.range, "u32");
  }
  builder.word_reader(name, source.binding, bytes,
                      builder.baked() ? alignment : std::min(alignment, view.element_bytes()));
  return source.origin;
}

}  // namespace wgops::kernels
