#include "kernels/dispatch_builder.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <tuple>

#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::kernels {
namespace {

/// A word as a sum of terms `((source word >> right) & mask) * factor`. A multiplication can place one
/// field several times over, and GPUs fuse it with the addition.
std::vector<Ints> word_terms(std::span<const ByteSource> picks) {
  const ByteSource first = picks[0];
  const auto in_place = [&](const ByteSource& pick) {
    return pick.source == first.source && pick.byte == first.byte + (&pick - picks.data());
  };
  if (picks.size() == 4 && first.byte % 4 == 0 && std::ranges::all_of(picks, in_place))
    return {{first.source, first.byte / 4, 0, 0xffffffff, 1}};
  std::map<std::tuple<std::int64_t, std::int64_t, std::int64_t>, Ints> places;  // source, byte, length
  for (std::int64_t to = 0, length = 0; to < std::ssize(picks); to += length) {
    const ByteSource from = picks[to];
    length = 1;
    while (to + length < std::ssize(picks) && (from.byte + length) % 4 != 0 &&
           picks[to + length].source == from.source && picks[to + length].byte == from.byte + length) {
      ++length;
    }
    places[{from.source, from.byte, length}].push_back(to);
  }
  std::vector<Ints> terms;
  for (const auto& [field, targets] : places) {
    const auto [source, byte, length] = field;
    const std::int64_t position = std::min(byte % 4, targets.front());
    std::int64_t factor = 0;
    for (const std::int64_t to : targets) factor += std::int64_t{1} << (8 * (to - position));
    const std::int64_t mask = ((std::int64_t{1} << (8 * length)) - 1) << (8 * position);
    terms.push_back({source, byte / 4, 8 * (byte % 4 - position), mask, factor});
  }
  return terms;
}

}  // namespace

std::string_view vector_type(std::int64_t bytes) {
  if (bytes == 16) return "vec4u";
  return bytes == 8 ? "vec2u" : "u32";
}

std::string_view bits_format(std::int64_t bytes) {
  if (bytes >= 4) return bytes == 8 ? "bits64" : "bits32";
  return bytes == 2 ? "bits16" : "bits8";
}

DispatchBuilder::DispatchBuilder(Planner& planner, std::string_view file, Slot written, bool bake)
    : planner_(planner),
      written_(written),
      bake_(bake),
      key_(Key::object({{"file", file}, {"baked", bake}})) {
  dispatch_.parameters.reserve(128);
  dispatch_.parameters.push_back(0);  // Parameters.opaque_zero
}

void DispatchBuilder::declare_binding(std::string_view name, std::string_view element,
                                      const Binding& binding) {
  dispatch_.bindings.push_back(binding);
  binds_f16_ = binds_f16_ || element == "f16";
  bindings_.push({{"name", name}, {"element", element}, {"writable", binding.writable}});
}

std::int64_t DispatchBuilder::bind(std::string_view name, Slot slot, ByteRange range,
                                   std::string_view element) {
  const ByteRange window = planner_.window(slot, range);
  // WebGPU lets a dispatch bind the buffer that it writes only as writable, whatever the range.
  const auto holds = [&](Slot written) { return planner_.same_buffer(slot, written); };
  declare_binding(
      name, element,
      {slot, static_cast<std::uint64_t>(window.begin), static_cast<std::uint64_t>(window.end - window.begin),
       holds(written_) || std::ranges::any_of(also_written_, holds)});
  return window.begin;
}

void DispatchBuilder::bind_words(std::string_view name, const View& view, std::int64_t count,
                                 std::string_view element) {
  parameter(name, (view.offset - bind(name, view.slot, {view.offset, view.offset + 4 * count}, element)) / 4);
}

void DispatchBuilder::bind_table(std::vector<std::uint32_t> words) {
  declare_binding("table", "vec4u", {{SlotKind::table, 0}, 0, 4 * words.size(), false});
  dispatch_.table = std::move(words);
}

std::int64_t DispatchBuilder::reader(std::string_view name, const View& view, ByteRange range,
                                     std::int64_t bytes, std::int64_t alignment) {
  const std::int64_t widest = alignment_of({round_up(bytes, 4)});
  // Between the best case and the worst, one shader serves every shape.
  if (!bake_ && alignment < widest) alignment = std::min(alignment, view.element_bytes());
  std::int64_t load_bytes = std::clamp<std::int64_t>(alignment, 4, widest);
  if (!planner_.reaches(view.slot, range, load_bytes)) load_bytes = 4;
  declare_reader(name, name, bytes, alignment, load_bytes);
  return bind(name, view.slot, range, vector_type(load_bytes));
}

std::int64_t DispatchBuilder::float_reader(std::string_view name, const View& view, ByteRange range,
                                           bool in_words) {
  const bool native = !in_words && view.dtype == DType::float16 && planner_.has_native(view.dtype);
  formats({dtype_name(view.dtype)});
  float_readers_.push({{"name", name},
                       {"format", dtype_name(view.dtype)},
                       {"size", view.element_bytes()},
                       {"native", native}});
  return bind(name, view.slot, range, native ? "f16" : "u32");
}

void DispatchBuilder::declare_reader(std::string_view name, std::string_view binding, std::int64_t bytes,
                                     std::int64_t alignment, std::int64_t load_bytes) {
  const std::int64_t slack = std::max<std::int64_t>(4 - alignment, 0);
  readers_.push({{"name", name},
                 {"binding", binding},
                 {"words", ceil_div(bytes, 4)},
                 {"load_words", load_bytes / 4},
                 {"loads", ceil_div(bytes + slack, load_bytes)},
                 {"shifted", slack > 0}});
}

void DispatchBuilder::parameter(std::string_view name, std::span<const std::int64_t> values) {
  if (bake_) {
    const std::vector<std::uint32_t> words(values.begin(), values.end());
    return parameters_.push({{"name", name}, {"size", values.size()}, {"values", words}});
  }
  dispatch_.parameters.insert(dispatch_.parameters.end(), values.begin(), values.end());
  parameters_.push({{"name", name}, {"size", values.size()}});
}

void DispatchBuilder::divisor(std::string_view name, std::int64_t value, Dividend dividend) {
  parameter(name, value);
  divisors_.push({{"name", name}, {"small", dividend == Dividend::small}});
  if (bake_ && dividend == Dividend::any) return;
  // The reciprocal, rounded up, with enough bits that no dividend in range sees the error.
  const int log = std::bit_width(static_cast<std::uint64_t>(value - 1));
  const int shift = (dividend == Dividend::small ? 15 : 31) + log;
  const std::int64_t magic = ceil_div(std::int64_t{1} << shift, value);
  parameter(std::string(name) + "_reciprocal",
            dividend == Dividend::small ? Ints{magic, shift} : Ints{magic & 0xffff, magic >> 16, log});
}

void DispatchBuilder::index_map(const std::string& name, const Ints& origin, std::vector<MapAxis> axes,
                                Dividend dividend) {
  if (axes.empty()) axes.push_back({1, Ints(origin.size(), 0)});
  std::string full;
  full.reserve(name.size() + 16);
  const auto part_name = [&](std::string_view part) -> std::string& {
    return full.assign(name).append(part);
  };
  parameter(part_name("_origin"), origin);
  parameter(part_name("_step0"), axes[0].strides);
  // Each quotient adds what its axis's stride has over running on along the axis inside it. The quotients
  // are independent of each other, and no remainder is needed.
  std::int64_t inner = 1;
  for (std::size_t axis = 1; axis < axes.size(); ++axis) {
    const MapAxis& before = axes[axis - 1];
    inner *= before.extent;
    Ints step = axes[axis].strides;
    for (std::size_t part = 0; part < step.size(); ++part) step[part] -= before.extent * before.strides[part];
    divisor(part_name("_volume") += std::to_string(axis), inner, dividend);
    parameter(part_name("_step") += std::to_string(axis), step);
  }
  maps_.push({{"name", name}, {"size", origin.size()}, {"carries", axes.size() - 1}});
}

void DispatchBuilder::shuffle(std::string_view name, std::int64_t sources, std::int64_t source_words,
                              const std::vector<ByteSource>& picks) {
  std::vector<std::vector<Ints>> words;
  words.reserve(ceil_div<std::size_t>(picks.size(), 4));
  for (std::size_t at = 0; at < picks.size(); at += 4) {
    words.emplace_back(word_terms(std::span(picks).subspan(at, std::min<std::size_t>(4, picks.size() - at))));
  }
  shuffles_.push({{"name", name}, {"sources", sources}, {"source_words", source_words}, {"words", words}});
}

void DispatchBuilder::finish(std::int64_t workgroups, std::int64_t workgroup_size) {
  const std::int64_t most = planner_.limits().max_workgroups;
  const std::int64_t rows = ceil_div(workgroups, most);
  if (rows > most)
    fail<Unsupported>("{} workgroups are past the device's limit of {} a side", workgroups, most);
  dispatch_.grid_x = static_cast<std::uint32_t>(ceil_div(workgroups, rows));
  dispatch_.grid_y = static_cast<std::uint32_t>(rows);
  parameter("grid_width", dispatch_.grid_x);
  parameter("workgroups", workgroups);
  dispatch_.parameters.resize(round_up(dispatch_.parameters.size(), 4));
  set({{"workgroup_size", workgroup_size},
       {"formats", std::vector(formats_.begin(), formats_.end())},
       {"libraries", std::vector(libraries_.begin(), libraries_.end())},
       {"truncate", integers_.truncate},
       {"saturate", integers_.saturate},
       {"native_half", planner_.tunable("NATIVE_HALF", 1) == 1},
       {"packs_to_nearest", planner_.features().packs_to_nearest},
       {"bindings", bindings_},
       {"binds_f16", binds_f16_},
       {"readers", readers_},
       {"float_readers", float_readers_},
       {"parameters", parameters_},
       {"divisors", divisors_},
       {"maps", maps_},
       {"shuffles", shuffles_}});
  dispatch_.shader_key = std::make_shared<const std::string>(key_.text());
  planner_.add(std::move(dispatch_));
}

}  // namespace wgops::kernels
