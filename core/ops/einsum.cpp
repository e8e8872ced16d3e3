#include <weft/core/ops/common.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace weft {

using namespace detail;

namespace {

/// One character per axis. The axes that "..." stands for are digits, counted from the last.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels keep_if(Labels labels, const Predicate& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int axis = count - 1; axis >= 0; --axis) labels += static_cast<char>('0' + axis);
  return labels;
}

struct Term {
  Tensor tensor;
  Labels labels;
};

class Einsum {
 public:
  Einsum(std::string_view equation, const std::vector<Tensor>& operands) : equation_(equation) {
    std::string text(equation);
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    read_inputs(text.substr(0, arrow), operands);
    output_ = arrow == std::string::npos ? implicit_output() : explicit_output(text.substr(arrow + 2));
  }

  Tensor evaluate() const {
    DType dtype = DType::bool_;
    for (const Term& term : terms_) dtype = promote(dtype, term.tensor.dtype());
    if (dtype == DType::bool_) complain("got only bool tensors; cast one to a number first");

    Term result = prepare(terms_.front(), dtype);
    for (size_t next = 1; next < terms_.size(); ++next) {
      Labels needed = output_;
      for (size_t later = next + 1; later < terms_.size(); ++later) needed += terms_[later].labels;
      result = contract(result, prepare(terms_[next], dtype), needed);
    }
    return arrange(sum_all_but(result, output_), output_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void complain(const Parts&... parts) const {
    fail("einsum \"", equation_, "\": ", parts...);
  }

  /// `subscripts` with its ellipsis, if it has one, replaced by `count` labels.
  Labels expand(const std::string& subscripts, int count) const {
    Labels labels = subscripts;
    const size_t dots = labels.find(kEllipsis);
    if (dots != Labels::npos) labels.erase(dots, kEllipsis.size());
    if (!std::ranges::all_of(labels, [](unsigned char letter) { return std::isalpha(letter) != 0; })) {
      complain("cannot read \"", subscripts, "\"; use letters and at most one \"...\"");
    }
    return dots == Labels::npos ? labels : labels.insert(dots, ellipsis_labels(count));
  }

  void read_inputs(const std::string& inputs, const std::vector<Tensor>& operands) {
    const auto named = std::ranges::count(inputs, ',') + 1;
    if (named != std::ssize(operands)) complain("it names ", named, " operands, but got ", operands.size());
    size_t start = 0;
    for (const Tensor& operand : operands) {
      const std::string subscripts = inputs.substr(start, inputs.find(',', start) - start);
      start += subscripts.size() + 1;
      const Labels labels =
          expand(subscripts, operand.rank() - static_cast<int>(expand(subscripts, 0).size()));
      if (std::ssize(labels) != operand.rank()) {
        complain("\"", subscripts, "\" names ", labels.size(), " axes, but its operand has shape ",
                 operand.shape());
      }
      for (int axis = 0; axis < operand.rank(); ++axis) {
        if (operand.shape(static_cast<int>(labels.find(labels[axis]))) != operand.shape(axis)) {
          complain("\"", subscripts, "\" takes a diagonal of shape ", operand.shape(), "; the axes named '",
                   labels[axis], "' must have one size");
        }
        note_size(labels[axis], operand.shape(axis));
      }
      terms_.push_back({operand, labels});
    }
  }

  void note_size(char label, int64_t size) {
    int64_t& known = sizes_.try_emplace(label, size).first->second;
    if (known == 1) known = size;
    if (size != 1 && size != known) {
      complain(std::isdigit(label) != 0 ? "an axis of \"...\"" : concat("axis '", label, "'"), " has sizes ",
               known, " and ", size, "; they must be equal or 1");
    }
  }

  int ellipsis_rank() const {
    return static_cast<int>(
        std::ranges::count_if(sizes_, [](const auto& size) { return std::isdigit(size.first); }));
  }

  Labels implicit_output() const {
    Labels all;
    for (const Term& term : terms_) all += term.labels;
    Labels output = ellipsis_labels(ellipsis_rank());
    for (const auto& [label, size] : sizes_) {
      if (std::isalpha(label) != 0 && std::ranges::count(all, label) == 1) output += label;
    }
    return output;
  }

  Labels explicit_output(const std::string& subscripts) const {
    Labels output = expand(subscripts, ellipsis_rank());
    for (const char label : output) {
      if (!sizes_.contains(label))
        complain("the output's '", label, "' is in no operand; use only their letters");
      if (std::ranges::count(output, label) > 1) complain("the output has '", label, "' twice; name it once");
    }
    return output;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// The term at full size, with the diagonal taken wherever a label repeats.
  Term prepare(Term term, DType dtype) const {
    term.tensor = broadcast_to(cast(term.tensor, dtype), shape_of(term.labels));
    for (const auto& [label, size] : sizes_) {
      while (std::ranges::count(term.labels, label) > 1) {
        for (int moved = 0; moved < 2; ++moved) {
          const size_t axis = term.labels.find(label);
          term.tensor = moveaxis(term.tensor, static_cast<int>(axis), -1);
          term.labels.erase(axis, 1).push_back(label);
        }
        term.tensor = slice(flatten(term.tensor, -2, -1), -1, {.step = size + 1});
        term.labels.pop_back();
      }
    }
    return term;
  }

  static std::vector<int> axes_of(const Term& term, const Labels& labels) {
    std::vector<int> axes;
    for (const char label : labels) axes.push_back(static_cast<int>(term.labels.find(label)));
    return axes;
  }

  static Tensor arrange(const Term& term, const Labels& order) {
    return transpose(term.tensor, axes_of(term, order));
  }

  static Term sum_all_but(const Term& term, const Labels& needed) {
    const Labels summed = keep_if(term.labels, [&](char label) { return !has(needed, label); });
    if (summed.empty()) return term;
    return {cast(sum(term.tensor, axes_of(term, summed)), term.tensor.dtype()),
            keep_if(term.labels, [&](char label) { return has(needed, label); })};
  }

  /// One batched matrix product: [batch, rows, inner] by [batch, inner, columns].
  Term contract(const Term& left, const Term& right, const Labels& needed) const {
    const Term a = sum_all_but(left, needed + right.labels);
    const Term b = sum_all_but(right, needed + left.labels);
    const Labels batch =
        keep_if(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
    const Labels inner = keep_if(a.labels, [&](char label) { return !has(needed, label); });
    const Labels rows = keep_if(a.labels, [&](char label) { return !has(b.labels, label); });
    const Labels columns = keep_if(b.labels, [&](char label) { return !has(a.labels, label); });
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      const Shape matrix{shape_of(down).elements(), shape_of(across).elements()};
      const Shape stack =
          std::ssize(batch) + 2 <= kMaxRank ? shape_of(batch) : Shape{shape_of(batch).elements()};
      return reshape(arrange(term, batch + down + across), stack.followed_by(matrix));
    };
    const Labels labels = batch + rows + columns;
    return {reshape(matmul(matrices(a, rows, inner), matrices(b, inner, columns)), shape_of(labels)), labels};
  }

  std::string_view equation_;
  std::vector<Term> terms_;
  std::map<char, int64_t> sizes_;
  Labels output_;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  return Einsum(equation, operands).evaluate();
}

}  // namespace weft
