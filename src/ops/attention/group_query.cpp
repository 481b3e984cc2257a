// GroupQueryAttention: attention with a cache whose length is a number on the GPU.
#include <cmath>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "fusion/views.hpp"
#include "kernels/attention/decode.hpp"
#include "ops/attention/rotary.hpp"
#include "ops/own_kernel.hpp"

namespace wgops::ops {
namespace {

class GroupQuery {
 public:
  enum Input : std::size_t {
    kQueries,
    kKeys,
    kValues,
    kPastKeys,
    kPastValues,
    kLastIndex,
    kCosines,
    kSines,
    kPositions,
    kAddedScores,
    kSink,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm
  };

  explicit GroupQuery(Decomposition& terms)
      : heads(terms.at_least("num_heads", 1)),
        key_heads(terms.at_least("kv_num_heads", 1)),
        total(terms.at_least("total_sequence_length", 1)),
        window(std::max<std::int64_t>(terms.at_least("local_window_size", -1, -1), 0)),
        softcap(terms.real("softcap", 0)),
        terms_(terms),
        query_(terms.float_input(kQueries)) {
    terms.check_rank(kQueries, {3});
    batch = query_.extent(0);
    tokens = query_.extent(1);
    const std::int64_t joined = heads + (terms.input(kKeys).given() ? 0 : 2 * key_heads);
    size = query_.extent(2) / joined;
    if (heads % key_heads != 0 || size == 0 || size % 8 != 0 || size * joined != query_.extent(2))
      fail("query is {}, which num_heads {} and kv_num_heads {} do not cut into heads of a multiple of 8",
           to_string(query_.spec()), heads, key_heads);
    if (total < tokens) fail("total_sequence_length is {}, but query has {} tokens", total, tokens);
    scale = terms.real("scale", 0) != 0 ? terms.real("scale", 0) : 1 / std::sqrt(size);
    const Term past = terms.input(kPastKeys);
    past_ = past.rank() == 4 ? past.extent(2) : 0;
    capacity = std::max(past_, total);
    check_operands();
  }

  /// Whether the kernel for one token has all that the request asks for.
  bool decodes() const { return tokens == 1 && !terms_.input(kAddedScores).given() && !has_sink(); }

  /// Float32 (batch, tokens, heads + 2 * key_heads, size): the queries, keys and values, ready for attention.
  Term prepared() const {
    Term all = terms_.input(kKeys).given() ? concat({query_, terms_.input(kKeys), terms_.input(kValues)}, 2)
                                           : query_;
    all = all.split(2, {heads + 2 * key_heads, size}).floats();
    if (terms_.input(kQueryNorm).given()) {
      all = concat({normed(all.slice(2, 0, heads), kQueryNorm, "q_norm_epsilon"),
                    normed(all.slice(2, heads, key_heads), kKeyNorm, "k_norm_epsilon"),
                    all.slice(2, heads + key_heads, key_heads)},
                   2);
    }
    if (terms_.flag("do_rotary")) {
      const Term places =
          (terms_.input(kPositions).given() ? terms_.input(kPositions) : positions()).split(1, {tokens, 1});
      const auto angles = [&](Input table) { return terms_.input(table).gather(0, places).floats(); };
      const Term turned = rotate(all, angles(kCosines), angles(kSines), terms_.flag("rotary_interleaved"));
      all = where((terms_.iota(heads + 2 * key_heads) < heads + key_heads).along(0, 2), turned, all);
    }
    return all.to(query_.dtype()).floats();
  }

  /// int32 (batch): how many tokens come before the new ones.
  Term earlier() const {
    const Term last = terms_.input(kLastIndex).flat();
    if (tokens == 1) return last;
    return is_first_prompt() ? terms_.filled(last.spec(), 0) : node("Relu", {last + (1 - tokens)});
  }

  /// The cache as it was, at its new capacity.
  Term past(Input cache) const {
    return past_ > 0 ? terms_.input(cache).pad(2, 0, capacity - past_)
                     : terms_.filled({query_.dtype(), {batch, key_heads, capacity, size}}, 0);
  }

  Terms plain() const {
    const Term all = prepared().to(query_.dtype()).stored().transpose({0, 2, 1, 3});
    Term k = all.slice(1, heads, key_heads);
    Term v = all.slice(1, heads + key_heads, key_heads);
    const Term present_k = node("TensorScatter", {past(kPastKeys), k, earlier()});
    const Term present_v = node("TensorScatter", {past(kPastValues), v, earlier()});
    Attributes attributes{{"scale", scale}, {"softcap", softcap}};
    Term mask = terms_.absent();
    if (is_first_prompt() && !terms_.input(kAddedScores).given() && !has_sink()) {
      attributes.insert({{"is_causal", 1}, {"left_window_size", window - 1}});
    } else {
      const Term behind = positions().reshape({batch, 1, tokens, 1}) - terms_.iota(total);
      mask = window > 0 ? both(behind >= 0, behind < window) : behind >= 0;
      k = present_k.slice(2, 0, total);
      // What lies past the last token may be anything, and a NaN times a weight of 0 is NaN.
      const Term filled = terms_.iota(total).along(0, 2) < (earlier() + tokens).along(0, 4);
      v = where(filled, present_v.slice(2, 0, total), 0);
      add_scores(mask, k, v);
    }
    const Term y = node("Attention", {all.slice(1, 0, heads), k, v, mask}, attributes);
    return {y.transpose({0, 2, 1, 3}).reshape({batch, tokens, heads * size}), present_k, present_v};
  }

  std::int64_t heads, key_heads, total, window;
  double softcap;
  std::int64_t batch = 0, tokens = 0, size = 0, capacity = 0;
  double scale = 0;

 private:
  bool is_first_prompt() const { return tokens == total && tokens > 1; }
  bool has_sink() const { return terms_.input(kSink).given() || terms_.integer("smooth_softmax", 0) == 1; }

  /// int32 (batch, tokens).
  Term positions() const {
    return tokens == 1 ? earlier().along(0, 2) : earlier().along(0, 2) + terms_.iota(tokens);
  }

  Term normed(Term x, Input weight, std::string_view epsilon) const {
    return node("RMSNormalization", {x, terms_.input(weight).floats()},
                {{"epsilon", terms_.real(epsilon, terms_.real("qk_norm_epsilon", 1e-6))}});
  }

  /// Makes the mask floats if scores are added. A sink is one more key and value of zeros.
  void add_scores(Term& mask, Term& k, Term& v) const {
    const Term added = terms_.input(kAddedScores);
    if (!added.given() && !has_sink()) return;
    mask = where(mask, added.given() ? added.floats() : terms_.number(DType::float32, 0), -HUGE_VAL);
    if (!has_sink()) return;
    const Term sink = terms_.input(kSink).given() ? terms_.input(kSink).floats().along(1, 4) : mask.number(0);
    mask = concat({mask.expand({batch, heads, tokens, total}), sink.expand({batch, heads, tokens, 1})}, 3);
    k = k.pad(2, 0, 1);
    v = v.pad(2, 0, 1);
  }

  void check_operands() const {
    const Request& request = terms_.request;
    for (const Input first : {kKeys, kPastKeys, kCosines, kQueryNorm}) {
      if (is_given(request, first) || is_given(request, first + 1)) {
        terms_.required(first);
        check_shape(request, first + 1, terms_.input(first).shape());
        terms_.required(first + 1);
      }
    }
    for (const Input input : {kKeys, kValues, kPastKeys, kPastValues, kCosines, kSines})
      terms_.check_dtype(input, {query_.dtype()});
    if (is_given(request, kKeyScale) || is_given(request, kValueScale))
      fail<Unsupported>("k_scale or v_scale is given, but a quantized cache is not read");
    for (const auto& [name, usual] :
         {std::pair("causal", 1), {"qk_output", 0}, {"sliding_window_cache", 0}}) {
      if (terms_.integer(name, usual) != usual)
        fail<Unsupported>("{} is {}, but must be {}", name, terms_.integer(name, 0), usual);
    }
    check_shape(request, kKeys, {batch, tokens, key_heads * size});
    check_shape(request, kPastKeys, {batch, key_heads, past_, size});
    if (terms_.input(kLastIndex).elements() != batch) {
      terms_.required(kLastIndex);
      check_shape(request, kLastIndex, {batch});
    }
    terms_.check_dtype(kLastIndex, {DType::int32});
    check_shape(request, kPositions, {batch, tokens});
    check_broadcasts(request, kAddedScores, {batch, heads, tokens, total});
    check_shape(request, kSink, {heads});
    check_shape(request, kQueryNorm, {size});
    if (!terms_.flag("do_rotary")) return;
    const Term table = terms_.required(kCosines);
    if (table.rank() != 2 || table.extent(1) == 0 || 2 * table.extent(1) > size || table.extent(0) < total)
      fail("cos_cache is {}, but must have a row for each of {} positions, of at most {} angles",
           to_string(table.spec()), total, size / 2);
  }

  Decomposition& terms_;
  Term query_;
  std::int64_t past_ = 0;
};

Terms group_query_terms(Decomposition& terms) { return GroupQuery(terms).plain(); }

Specs infer_group_query(const Request& request) {
  Decomposition terms(request);
  const GroupQuery own(terms);
  const TensorSpec cache{request.inputs[0].dtype, {own.batch, own.key_heads, own.capacity, own.size}};
  return {{cache.dtype, {own.batch, own.tokens, own.heads * own.size}}, cache, cache};
}

/// The output that a cache is, or else a temporary. Nothing if the kernel cannot bind it.
std::optional<kernels::View> place_for_cache(const Call& call, std::size_t output, const TensorSpec& spec) {
  kernels::Planner& planner = *call.lowering.planner();
  const kernels::View* given = call.destination(output);
  const kernels::View view = given != nullptr ? *given : planner.temporary(spec);
  const kernels::ByteRange range{view.offset, view.offset + static_cast<std::int64_t>(spec.bytes())};
  return view.offset % 16 == 0 && planner.fits(view.slot, range) ? std::optional(view) : std::nullopt;
}

std::optional<Values> decode(const Call& call, const GroupQuery& own) {
  fusion::Lowering& lowering = call.lowering;
  const TensorSpec cache{call.result().dtype, {own.batch, own.key_heads, own.capacity, own.size}};
  const TensorSpec& result = call.result();
  const auto keys = place_for_cache(call, 1, cache);
  const auto values = place_for_cache(call, 2, cache);
  if (!keys || !values || !fits_binding(*lowering.planner(), 12 * result.elements())) return {};

  Call inner = call;
  inner.uses.assign(4, {});
  const Values parts = lower_terms(inner, [](Decomposition& terms) {
    const GroupQuery again(terms);
    return Terms{again.prepared(), again.earlier(), again.past(GroupQuery::kPastKeys),
                 again.past(GroupQuery::kPastValues)};
  });
  // Beside the caches, the position and the output.
  const auto token = bindable(lowering, parts[0], lowering.planner()->limits().max_storage_buffers - 4);
  const auto position = bindable(lowering, parts[1]);
  if (!token || !position) return {};
  lowering.store(parts[2], *keys);
  lowering.store(parts[3], *values);
  const kernels::Decoding problem{*token,
                                  position,
                                  *keys,
                                  *values,
                                  own.batch,
                                  own.heads,
                                  own.key_heads,
                                  own.size,
                                  own.capacity,
                                  own.total,
                                  own.window,
                                  static_cast<float>(own.scale),
                                  static_cast<float>(own.softcap)};
  // At once, since it also writes the caches.
  const Value y = lowering.keep(run_kernel(call.lowering, call.inputs, result,
                                           [problem](kernels::Planner& planner, const kernels::View& output) {
                                             plan_decoding(planner, problem, output);
                                           }));
  return Values{y, fusion::loaded(*keys, cache.shape), fusion::loaded(*values, cache.shape)};
}

Values lower_group_query(const Call& call) {
  Decomposition terms(call.request);
  const GroupQuery own(terms);
  std::optional<Values> decoded;
  if (own.decodes() && can_decode(*call.lowering.planner(), own.size)) decoded = decode(call, own);
  return decoded ? *decoded : lower_terms(call, group_query_terms);
}

}  // namespace

Operators group_query_operators() {
  return {
      {.id = "com.microsoft.GroupQueryAttention",
       .summary =
           "Causal attention over a cache, to which it adds the new keys and values. Each present output "
           "may be the very tensor of its past input.",
       .dtypes = kFloatDTypes,
       .inputs = {{"query", "",
                   "(batch, tokens, heads * size), or with the keys and values after it in the last axis"},
                  optional_operand("key", "(batch, tokens, kv heads * size)"),
                  optional_operand("value", "likewise"),
                  optional_operand("past_key",
                                   "(batch, kv heads, capacity, size), of which the first rows are filled"),
                  optional_operand("past_value", "likewise"),
                  optional_operand("seqlens_k",
                                   "int32 (batch), required: the position of the last new token"),
                  optional_operand("cos_cache", "(positions, pairs), for do_rotary"),
                  optional_operand("sin_cache", "likewise"),
                  optional_operand("position_ids", "(batch, tokens) (default: the places in the cache)"),
                  optional_operand("attention_bias",
                                   "added to the scores; broadcasts to (batch, heads, tokens, total)"),
                  optional_operand("head_sink", "(heads): a further score, whose weight goes to no value"),
                  optional_operand("k_scale", "refused"),
                  optional_operand("v_scale", "refused"),
                  optional_operand("q_norm_weight", "(size): the scale of an RMS norm before the rotation"),
                  optional_operand("k_norm_weight", "likewise")},
       .outputs = {{"output", "", "(batch, tokens, heads * size)"},
                   optional_operand(
                       "present_key",
                       "past_key with the new keys, grown to total_sequence_length if it is shorter"),
                   optional_operand("present_value", "likewise")},
       .attributes = {{.name = "total_sequence_length",
                       .summary = "no less than the most past and new tokens of a batch",
                       .is_operand = true,
                       .position = 6},
                      {"num_heads", "integer"},
                      {"kv_num_heads", "integer that divides it"},
                      {"scale", "float (default 1 / sqrt(size))"},
                      {"softcap", "as in Attention"},
                      {"local_window_size", "how many keys a token sees, with its own (default -1: all)"},
                      {"do_rotary", "1 turns the queries and keys as RotaryEmbedding does (default 0)"},
                      {"rotary_interleaved", "1 pairs neighbours (default 0)"},
                      {"smooth_softmax", "1 is a head_sink of zeros"},
                      {"qk_norm_epsilon", "float (default 1e-6)"},
                      {"q_norm_epsilon", "the same for the queries alone"},
                      {"k_norm_epsilon", "and for the keys"},
                      {"causal", "only 1"},
                      {"qk_output", "only 0"},
                      {"sliding_window_cache", "only 0"}},
       .variants = {"attention_decode", "attention_tiled"},
       .infer = infer_group_query,
       .lower = lower_group_query,
       .decompose = group_query_terms,
       .has_kernel = true,
       .updates = {{3, 1}, {4, 2}}}};
}

}  // namespace wgops::ops
