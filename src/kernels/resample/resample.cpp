#include "kernels/resample/resample.hpp"

#include <algorithm>
#include <deque>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "kernels/resample/tables.hpp"

namespace wgops::kernels {
namespace {

/// Up to this many taps an element, multiplying the axes' tap counts is cheaper than a pass through scratch.
constexpr std::int64_t kCheapTaps = 16;
/// A tile stages whole pixels. With more channels, those around it leave room for next to no outputs.
constexpr std::int64_t kTileChannels = 32;
/// Below this many taps in all, launching costs more than any way of filtering.
constexpr std::int64_t kSmallTaps = 1 << 17;

/// `filters` owns the taps that the result points to.
Resampling describe(const ResizeSpec& spec, const View& input, const View& output, const Expression* after,
                    std::deque<Taps>& filters) {
  const DType dtype = after != nullptr
                          ? std::ranges::find(after->leaves, Leaf::Kind::given, &Leaf::kind)->dtype
                          : output.dtype;
  Resampling problem{.input = input, .output = output, .after = after, .resampled = dtype};
  problem.integers = {.truncate = spec.integer_rounding == IntegerRounding::truncate && is_integer(dtype),
                      .saturate = !is_integer(dtype)};
  for (std::size_t i = 0; i < spec.axes.size(); ++i) {
    ResampleAxis axis{.extent = spec.axes[i].out, .stride = problem.input.strides[i]};
    axis.uncrop();
    if (spec.axes[i].resized() && !filters.emplace_back(spec, spec.axes[i]).is_identity()) {
      axis.taps = &filters.back();
      axis.tap_count = axis.taps->most();
      // The rounding errors of a long sum could carry even a convex filter past the last level.
      problem.integers.saturate |= axis.taps->overshoots() || axis.tap_count > kCheapTaps;
      axis.inside_begin = axis.taps->inside_begin();
      axis.inside_end = axis.taps->inside_end();
    }
    problem.axes.push_back(axis);
  }
  // A filter whose every output is an exact hit only moves elements.
  problem.nearest = problem.taps() == 1 && input.dtype == dtype;

  const std::uint64_t fill = encode(dtype, spec.extrapolation_value);
  const auto low =
      static_cast<std::uint32_t>(problem.nearest ? fill : encode(DType::float32, decode(dtype, fill)));
  problem.fill = {low, low};
  if (dtype_size(dtype) == 8) {
    problem.fill[1] = static_cast<std::uint32_t>(fill >> 32);
    problem.input.dtype = problem.output.dtype = DType::uint32;
    problem.axes.push_back({.extent = 2, .stride = 4, .inside_end = 2});
  }
  problem.simplify();
  return problem;
}

std::int64_t count_filtered(const Resampling& problem) {
  return std::ranges::count_if(problem.axes, [](const ResampleAxis& axis) { return axis.tap_count > 1; });
}

/// The innermost axis but for the channels. It has taps wherever tiles apply.
const ResampleAxis& columns_of(const Resampling& problem) {
  return problem.axes[problem.axes.size() - (problem.channels() > 1 ? 2 : 1)];
}

/// Whether tiles beat marching. They filter the rows first, on whole words, and their stores need no
/// alignment, but narrow elements swell to float32 in workgroup memory, and their addressing wants constants.
bool tiles_pay(const Planner& planner, const Resampling& problem, const ResampleAxis& columns) {
  const std::int64_t size = problem.input.element_bytes();
  const double step = columns.taps->step();
  if (columns.tap_count > kHeldTaps)
    return step >= 2.5 && problem.channels() <= 4 && (size == 4 || (size == 2 && problem.channels() > 1));
  if (!planner.prepared() || problem.nearest || problem.taps() > columns.tap_count * columns.tap_count)
    return false;
  const std::int64_t alignment = alignment_of({columns.extent * problem.channels() * size});
  if (size == 4) return step >= 2 || alignment < (step < 1 ? 16 : 8) || problem.channels() > 4;
  return size == 2 && step < 1 && columns.tap_count <= 2 && problem.channels() <= 4 && alignment >= 4 &&
         alignment < 16;
}

/// A tile has a few rows, so short ones leave most of its workgroup idle. Filtering each output alone then
/// wins, and sooner if the rows shrink, since neighbours share few taps.
bool too_short_for_tiles(const Resampling& problem) {
  const ResampleAxis& columns = columns_of(problem);
  const std::int64_t row_bytes = columns.extent * problem.channels() * problem.output.element_bytes();
  return row_bytes <= (columns.taps->step() > 1 && problem.taps() <= 4 ? 64 : 16);
}

/// Whether reading every tap of every output beats sharing them, which it can only for short filters.
bool channels_pay(const Resampling& problem) {
  const std::int64_t size = problem.input.element_bytes();
  const std::int64_t pixel_bytes = problem.channels() * size;
  if (pixel_bytes < 32 || problem.taps() > kHeldTaps) return false;
  if (size == 4) return problem.nearest || pixel_bytes % 16 == 0 || (pixel_bytes >= 256 && problem.shrinks());
  return problem.nearest || problem.shrinks();
}

/// The single-dispatch variants that apply, best first. None is offered whose cost would grow with the
/// product of long filters, unless `anyway`.
std::vector<Candidate> kernels_for(const Planner& planner, const Resampling& problem, bool anyway) {
  const bool cheap = problem.taps() <= kCheapTaps || count_filtered(problem) <= 1;
  std::vector<Candidate> candidates;
  const auto offer = [&](bool preferred, Candidate candidate) {
    candidates.insert(preferred ? candidates.begin() : candidates.end(), candidate);
  };
  if (march_applies(planner, problem))
    offer(true, {"resample_march", "a few columns' taps fit in registers"});
  const Candidate tile{"resample_tile", "a tile's inputs fit workgroup memory"};
  const bool tiles = (anyway || problem.channels() <= kTileChannels) && tile_applies(planner, problem);
  if (tiles && problem.channels() <= kTileChannels) {
    const ResampleAxis& columns = columns_of(problem);
    if (anyway || problem.taps() / columns.tap_count <= kCheapTaps ||
        count_filtered(problem) - (columns.tap_count > 1 ? 1 : 0) <= 1) {
      offer(tiles_pay(planner, problem, columns), tile);
    }
  }
  if (channels_apply(problem) && (cheap || anyway)) {
    offer(channels_pay(problem), {"resample_channels", "the innermost axis is long and is not resized"});
  }
  if (tiles && problem.channels() > kTileChannels) offer(false, tile);
  if (problem.taps() <= kCheapTaps && !candidates.empty() && candidates.front().variant == tile.variant &&
      too_short_for_tiles(problem)) {
    offer(true, {"resample_gather", "the rows are too short for tiles"});
  } else if (cheap || anyway) {
    offer(false, {"resample_gather", "no other kernel suits this layout"});
  }
  return candidates;
}

/// Filters `axis` alone into scratch, and leaves the rest of `problem` to do from there.
void emit_pass(Planner& planner, Resampling& problem, std::size_t axis) {
  Resampling pass = problem;
  pass.after = nullptr;
  for (std::size_t i = 0; i < pass.axes.size(); ++i) {
    ResampleAxis& other = pass.axes[i];
    if (i != axis && other.taps != nullptr)
      other = {.extent = other.reach().last + 1, .stride = other.stride};
    other.uncrop();
  }
  pass.output = planner.allocate(pass.shape(), DType::float32);
  problem.input = pass.output;
  for (std::size_t i = 0; i < pass.axes.size(); ++i) problem.axes[i].stride = pass.output.strides[i];
  problem.axes[axis].mark_filtered(pass.output.strides[axis]);
  pass.simplify();
  emit_split(planner, pass, kernels_for(planner, pass, true).front().variant);
  problem.simplify();
}

/// The axis to filter first, if its result fits scratch: the one that shrinks most, but for a preference for
/// outer axes, along which whole vectors share their taps.
std::optional<std::size_t> next_pass(const Planner& planner, const Resampling& problem) {
  if (count_filtered(problem) < 2) return {};
  std::optional<std::size_t> best;
  double smallest = 0;
  double inputs = 1;
  for (std::size_t i = 0; i < problem.axes.size(); ++i) {
    const ResampleAxis& axis = problem.axes[i];
    const auto length = static_cast<double>(axis.reach().last + 1);
    const double ratio = static_cast<double>(axis.extent) / length;
    inputs *= length;
    if (axis.tap_count == 1 || (best && 2 * ratio >= smallest)) continue;
    best = i;
    smallest = ratio;
  }
  return 4 * inputs * smallest + 16 <= static_cast<double>(planner.scratch_room()) ? best : std::nullopt;
}

void emit_passes(Planner& planner, Resampling problem) {
  while (const std::optional<std::size_t> axis = next_pass(planner, problem)) {
    emit_pass(planner, problem, *axis);
    if (!kernels_for(planner, problem, false).empty()) break;
  }
  std::vector<Candidate> candidates = kernels_for(planner, problem, false);
  if (candidates.empty()) candidates = kernels_for(planner, problem, true);
  emit_split(planner, problem, candidates.front().variant);
}

std::string kind_of(const Resampling& problem, bool small) {
  std::int64_t longest = 1;
  for (const ResampleAxis& axis : problem.axes) longest = std::max(longest, axis.tap_count);
  std::string_view filter = longest <= 2 ? "linear" : "cubic";
  if (longest > 4) filter = "long filter";
  std::string_view channels = channels_apply(problem) ? "many channels" : "few channels";
  if (problem.channels() == 1) channels = "planar";
  return fmt::format("resample, {}, {}-byte, {}, {}, {}", problem.nearest ? "nearest" : filter,
                     problem.input.element_bytes(), channels, problem.shrinks() ? "shrinking" : "growing",
                     small ? "small" : fmt::format("{} axes", count_filtered(problem)));
}

}  // namespace

void plan_resample(Planner& planner, const ResizeSpec& spec, const View& input, const View& output,
                   const Expression* after) {
  std::deque<Taps> filters;
  const Resampling problem = describe(spec, input, output, after, filters);
  const bool small =
      volume(problem.shape()) < kSmallTaps / problem.taps() && problem.taps() <= 4 * kCheapTaps;
  std::vector<Candidate> candidates = kernels_for(planner, problem, false);
  if (next_pass(planner, problem)) {
    candidates.push_back({"resample_passes", "the filters are too long to combine in one dispatch"});
  }
  for (const Candidate& other : kernels_for(planner, problem, true)) {
    if (std::ranges::count(candidates, other.variant, &Candidate::variant) == 0) candidates.push_back(other);
  }
  if (small) {
    std::erase_if(candidates,
                  [](const Candidate& candidate) { return candidate.variant == "resample_gather"; });
    candidates.insert(candidates.begin(),
                      {"resample_gather", "the output is small, and this shader serves every shape"});
  }

  const std::string_view variant =
      planner.choose(kind_of(problem, small) + (after != nullptr ? ", fused" : ""), candidates);
  const std::int64_t scratch_used = planner.scratch_used();
  if (variant == "resample_passes") {
    emit_passes(planner, problem);
  } else {
    emit_split(planner, problem, variant);
  }
  planner.release_scratch(scratch_used);
}

}  // namespace wgops::kernels
