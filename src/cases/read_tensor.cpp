#include "cases/read_tensor.hpp"

#include <charconv>
#include <cmath>

#include "core/dtype.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"

namespace wgops::cases {
namespace {

struct Range {
  __int128 least;
  __int128 most;
};

Range range_of(DType dtype) {
  if (dtype == DType::boolean) return {0, 1};
  const __int128 count = __int128{1} << (is_four_bit(dtype) ? 4 : 8 * dtype_size(dtype));
  return is_signed_integer(dtype) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

/// "0x7fc00001" spells an element's very bits, which is the only way to give a NaN's payload.
std::optional<std::uint64_t> spelt_bits(const Json& item, DType dtype) {
  if (!item.is_string()) return {};
  const std::string text = item.string();
  if (!text.starts_with("0x")) return {};
  std::uint64_t bits = 0;
  const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
  if (error != std::errc{} || end != text.data() + text.size() || text.size() > 2 + 2 * dtype_size(dtype)) {
    item.must_be(fmt::format("at most {} hexadecimal digits", 2 * dtype_size(dtype)));
  }
  return bits;
}

std::uint64_t element(const Json& item, DType dtype) {
  if (const auto bits = spelt_bits(item, dtype)) return *bits;
  if (is_float(dtype)) return encode(dtype, item.number());
  const __int128 value = item.whole();
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const auto [least, most] = range_of(dtype);
  if (value < least || value > most)
    item.must_be(fmt::format("from {} to {} for {}", least, most, dtype_name(dtype)));
  return static_cast<std::uint64_t>(value);
}

Fill constant(DType dtype, std::uint64_t bits) {
  HostTensor list({dtype, {1}});
  list.set_bits(0, bits);
  return listed(std::move(list));
}

double finite(const Json& value) {
  if (!std::isfinite(value.number())) value.must_be("finite");
  return value.number();
}

double number_or(const Json& object, std::string_view key, double fallback) {
  const std::optional<Json> value = object.find(key);
  return value ? finite(*value) : fallback;
}

std::int64_t integer_or(const Json& object, std::string_view key, std::int64_t fallback) {
  const std::optional<Json> value = object.find(key);
  return value ? value->integer() : fallback;
}

Fill random_integers(const Json& tensor, DType dtype, std::uint64_t seed) {
  const std::int64_t min = integer_or(tensor, "min", 0);
  const std::int64_t max = integer_or(tensor, "max", dtype == DType::boolean ? 2 : 100);
  if (max <= min) fail("{}: min is {} and max is {}, but max must be the larger", tensor.path(), min, max);
  if (!is_float(dtype)) {
    const auto [least, most] = range_of(dtype);
    if (min < least || max - 1 > most) {
      fail("{}: min is {} and max is {}, but {} is from {} to {}", tensor.path(), min, max, dtype_name(dtype),
           least, most);
    }
  }
  return fill::RandomIntegers{seed, min, max};
}

Fill distribution(const Json& tensor, const Json& dist, DType dtype, std::uint64_t seed) {
  if (const auto given = tensor.find("seed")) seed = static_cast<std::uint64_t>(given->whole());
  const std::string name = dist.string();
  if (name == "normal") return fill::Normal{seed, number_or(tensor, "scale", 1)};
  if (name == "uniform" && dtype == DType::boolean) return fill::RandomIntegers{seed, 0, 2};
  if (name == "randint" || (name == "uniform" && is_integer(dtype)))
    return random_integers(tensor, dtype, seed);
  if (name == "uniform") {
    const std::optional<Json> is_signed = tensor.find("signed");
    return fill::Uniform{seed, number_or(tensor, "scale", 1), is_signed && is_signed->flag()};
  }
  if (name == "linearMod") {
    const fill::LinearMod fill{integer_or(tensor, "step", 1),
                               integer_or(tensor, "mod", fill::LinearMod{}.mod)};
    if (fill.mod <= 0) tensor.at("mod").must_be("positive");
    return fill;
  }
  if (name == "constant") {
    const std::optional<Json> value = tensor.find("value");
    return constant(dtype, value ? element(*value, dtype) : 0);
  }
  if (name == "empty") return constant(dtype, 0);
  if (name == "varied") return fill::Varied{seed};
  if (name == "bits") return fill::Bits{seed};
  dist.must_be("one of normal, uniform, randint, linearMod, constant, empty, varied, bits");
}

fill::Listed read_list(const Json& values, DType dtype) {
  HostTensor list({dtype, {static_cast<std::int64_t>(values.size())}});
  for (std::size_t i = 0; i < values.size(); ++i) list.set_bits(i, element(values.item(i), dtype));
  return std::get<fill::Listed>(listed(std::move(list)));
}

}  // namespace

TensorSpec TensorReader::spec(const Json& tensor) {
  const Json dtype = tensor.at("dtype");
  const Json shape = tensor.at("shape");
  const std::string name = dtype.string();
  TensorSpec spec{with_context(dtype.path(), [&] { return parse_dtype(name); }), shape.integers()};
  with_context(shape.path(), [&] { return spec.bytes(); });
  return spec;
}

fill::Listed TensorReader::list(const Json& values, DType dtype) {
  if (!values.is_object()) return read_list(values, dtype);
  constexpr std::string_view kPrefix = "#/fixtureArrays/";
  const Json reference = values.at("$ref");
  const std::string target = reference.string();
  if (const auto known = fixtures_.find({target, dtype}); known != fixtures_.end()) return known->second;
  const std::optional<Json> all = document_.find("fixtureArrays");
  const auto array =
      all && target.starts_with(kPrefix) ? all->find(target.substr(kPrefix.size())) : std::nullopt;
  if (!array) reference.must_be("#/fixtureArrays/NAME for an array that the file has");
  fill::Listed read = with_context(reference.path(), [&] { return read_list(*array, dtype); });
  return fixtures_[{target, dtype}] = std::move(read);
}

std::optional<Fill> TensorReader::data(const Json& tensor, const TensorSpec& spec) {
  const std::optional<Json> data = tensor.find("data");
  if (!data) return {};
  const std::string kind = data->at("kind").string();
  if (kind == "values" || kind == "cycle") {
    const Json values = data->at("values");
    fill::Listed given = list(values, spec.dtype);
    const std::uint64_t count = given.list->spec.elements();
    if (kind == "values" ? count != spec.elements() : count == 0 && spec.elements() > 0) {
      fail("{} has {} values, but {} has {} elements", values.path(), count, to_string(spec),
           spec.elements());
    }
    return given;
  }
  if (kind == "constant") return constant(spec.dtype, element(data->at("value"), spec.dtype));
  if (kind == "linspace") return fill::Linspace{finite(data->at("start")), finite(data->at("end"))};
  if (kind != "negativeInfinity" && kind != "fillFloat32") {
    data->at("kind").must_be("one of values, cycle, constant, negativeInfinity, linspace, fillFloat32");
  }
  if (!is_float(spec.dtype)) tensor.at("dtype").must_be(fmt::format("a float dtype for {}", kind));
  if (kind == "negativeInfinity") return constant(spec.dtype, encode(spec.dtype, -HUGE_VAL));
  const fill::Waves usual;
  return fill::Waves{number_or(*data, "offset", usual.offset), number_or(*data, "scale", usual.scale),
                     number_or(*data, "sinStep", usual.sin_step),
                     number_or(*data, "cosStep", usual.cos_step)};
}

Fill TensorReader::contents(const Json& tensor, const TensorSpec& spec, std::uint64_t seed) {
  if (std::optional<Fill> given = data(tensor, spec)) return *given;
  const std::optional<Json> dist = tensor.find("dist");
  return dist ? distribution(tensor, *dist, spec.dtype, seed) : fill::Varied{seed};
}

}  // namespace wgops::cases
