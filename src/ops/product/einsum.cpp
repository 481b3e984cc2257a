// Einsum, as products of two operands at a time.
#include <algorithm>
#include <cctype>
#include <map>

#include "core/attributes.hpp"
#include "core/fail.hpp"
#include "core/shape.hpp"
#include "ops/reduce/folding.hpp"
#include "ops/terms.hpp"

namespace wgops::ops {
namespace {

/// Choosing the next operand takes time in the square of their count.
constexpr std::size_t kMostFactors = 64;

/// A letter, or for an axis under the ellipsis its place from the end, which is negative.
using Labels = Ints;

bool has_label(const Labels& labels, std::int64_t label) { return std::ranges::count(labels, label) > 0; }

struct Labelled {
  Term term;
  Labels labels;

  std::int64_t axis_of(std::int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

  /// With an axis for each group of labels. All of its own are among them.
  Term grouped(const std::vector<Labels>& groups) const {
    Ints perm;
    Shape shape;
    for (const Labels& group : groups) {
      shape.push_back(1);
      for (const std::int64_t label : group) {
        perm.push_back(axis_of(label));
        shape.back() *= term.extent(perm.back());
      }
    }
    return term.transpose(perm).reshape(shape);
  }

  Labelled summed_but_for(const Labels& kept) const {
    Labelled result{term};
    Ints axes;
    for (const std::int64_t label : labels)
      (has_label(kept, label) ? result.labels : axes)
          .push_back(has_label(kept, label) ? label : axis_of(label));
    result.term = term.reduce("ReduceSum", axes);
    return result;
  }
};

class Einsum {
 public:
  explicit Einsum(Decomposition& terms) {
    const auto found = terms.request.attributes.find("equation");
    if (found == terms.request.attributes.end() || !std::holds_alternative<std::string>(found->second))
      fail("equation is missing, or is no string");
    equation_ = std::get<std::string>(found->second);
    std::erase(equation_, ' ');
    const std::size_t count = terms.request.inputs.size();
    if (count > kMostFactors) fail<Unsupported>("{} inputs are past the limit of {}", count, kMostFactors);
    const std::size_t arrow = std::min(equation_.find("->"), equation_.size());
    const std::string_view left = std::string_view(equation_).substr(0, arrow);
    if (std::ranges::count(left, ',') + 1 != std::ssize(terms.request.inputs))
      fail("equation {:?} is not for {} inputs", equation_, count);
    std::map<std::int64_t, std::int64_t> uses;
    for (std::size_t i = 0, start = 0; i < count; ++i) {
      const std::size_t end = std::min(left.find(',', start), left.size());
      const Term term = terms.input(i);
      factors_.push_back(
          {term.to(widened(term.dtype())), parse(left.substr(start, end - start), term.rank())});
      note_extents(factors_.back());
      for (const std::int64_t label : factors_.back().labels) ++uses[label];
      start = end + 1;
    }
    if (arrow < equation_.size())
      result_ = parse(std::string_view(equation_).substr(arrow + 2), std::nullopt);
    for (const auto& [label, times] : uses) {
      if (arrow == equation_.size() && (label < 0 || times == 1)) result_.push_back(label);
    }
    for (const std::int64_t label : result_) {
      if (!uses.contains(label) || std::ranges::count(result_, label) > 1)
        fail("the result of equation {:?} repeats a letter, or has one that no input has", equation_);
    }
    for (Labelled& factor : factors_) factor = plain(factor);
  }

  Term run() {
    Labelled sum = take(0);
    while (!factors_.empty()) {
      const Labelled next = take(cheapest_with(sum));
      sum = multiply(sum, next);
    }
    sum = sum.summed_but_for(result_);
    std::vector<Labels> axes;
    for (const std::int64_t label : result_) axes.push_back({label});
    return sum.grouped(axes);
  }

 private:
  /// Without `rank` it is the result, whose ellipsis stands for all such axes.
  Labels parse(std::string_view text, std::optional<std::int64_t> rank) const {
    const std::size_t dots = text.find("...");
    Labels labels;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (i == dots) {
        const std::int64_t first = extents_.empty() ? 0 : extents_.begin()->first;
        for (std::int64_t label = rank ? std::ssize(text) - 3 - *rank : first; label < 0; ++label)
          labels.push_back(label);
        i += 2;
      } else if (std::isalpha(static_cast<unsigned char>(text[i])) != 0) {
        labels.push_back(static_cast<unsigned char>(text[i]));
      } else {
        fail("equation {:?} has {:?} where a letter belongs", equation_, text[i]);
      }
    }
    if (rank && std::ssize(labels) != *rank)
      fail("{:?} in equation {:?} is for an input of rank {}", text, equation_, *rank);
    return labels;
  }

  void note_extents(const Labelled& factor) {
    for (std::int64_t axis = 0; axis < factor.term.rank(); ++axis) {
      const std::int64_t own = factor.term.extent(axis);
      std::int64_t& extent = extents_.try_emplace(factor.labels[axis], own).first->second;
      if (extent == 1) extent = own;
      if ((own != 1 && own != extent) || own != factor.term.extent(factor.axis_of(factor.labels[axis])))
        fail("an input is {}, which equation {:?} does not match with the others", factor.term.shape(),
             equation_);
    }
  }

  /// Without the axes that broadcast, and with the diagonal of those that share a label.
  Labelled plain(Labelled factor) const {
    auto& [term, labels] = factor;
    for (std::int64_t axis = term.rank(); axis-- > 0;) {
      const std::int64_t extent = term.extent(axis);
      const std::int64_t first = factor.axis_of(labels[axis]);
      if (extent != extents_.at(labels[axis])) {
        term = term.split(axis, {});
      } else if (first < axis) {
        Shape shape = term.shape();
        shape.erase(shape.begin() + axis);
        shape[first] *= extent;
        term = term.move_axis(axis, first).reshape(shape).slice(first, 0, extent, extent + 1);
      } else {
        continue;
      }
      labels.erase(labels.begin() + axis);
    }
    return factor;
  }

  Labelled take(std::size_t position) {
    Labelled factor = factors_[position];
    factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(position));
    return factor;
  }

  /// The factor that adds the least to the product.
  std::size_t cheapest_with(const Labelled& sum) const {
    const auto growth = [&](const Labelled& factor) {
      double more = 1;
      for (const std::int64_t label : factor.labels)
        more *= has_label(sum.labels, label) ? 1 : static_cast<double>(extents_.at(label));
      return more;
    };
    return std::ranges::min_element(factors_, {}, growth) - factors_.begin();
  }

  Labelled multiply(Labelled a, Labelled b) const {
    Labels needed = result_;
    for (const Labelled& factor : factors_)
      needed.insert(needed.end(), factor.labels.begin(), factor.labels.end());
    const auto with = [&](const Labelled& other) {
      Labels all = needed;
      all.insert(all.end(), other.labels.begin(), other.labels.end());
      return all;
    };
    a = a.summed_but_for(with(b));
    b = b.summed_but_for(with(a));
    Labels batch, rows, depth, columns;
    for (const std::int64_t label : a.labels)
      (!has_label(b.labels, label) ? rows : has_label(needed, label) ? batch : depth).push_back(label);
    std::ranges::copy_if(b.labels, std::back_inserter(columns),
                         [&](std::int64_t label) { return !has_label(a.labels, label); });
    const Term product = node(depth.empty() ? "Mul" : "MatMul",
                              {a.grouped({batch, rows, depth}), b.grouped({batch, depth, columns})});
    Labels labels = batch;
    for (const Labels* more : {&rows, &columns}) labels.insert(labels.end(), more->begin(), more->end());
    Shape shape(labels.size());
    std::ranges::transform(labels, shape.begin(), [&](std::int64_t label) { return extents_.at(label); });
    return {product.reshape(shape), labels};
  }

  std::string equation_;
  std::vector<Labelled> factors_;  ///< those still to be multiplied
  std::map<std::int64_t, std::int64_t> extents_;
  Labels result_;
};

Terms einsum(Decomposition& terms) {
  check_same_dtype(terms.request);
  return {Einsum(terms).run().to(terms.input(0).dtype())};
}

}  // namespace

Operators einsum_operators() {
  return {
      {.id = "ai.onnx.Einsum",
       .summary = "Sums of products in Einstein's notation, as NumPy's. Each pair of operands is one MatMul.",
       .dtypes = "float32, float16, bfloat16 and integers",
       .inputs = {{"Inputs", "", "of one dtype", true}},
       .outputs = {{"Output", "y", "as the equation says"}},
       .attributes = {{"equation", "a string such as bij,bjk->bik"}},
       .variants = {"matmul_tiled", "matmul_stream"},
       .decompose = einsum,
       .has_kernel = true}};
}

}  // namespace wgops::ops
