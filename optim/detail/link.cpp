#include <weft/graph/module/leaves.h>
#include <weft/optim/detail/link.h>

#include <algorithm>
#include <cctype>

namespace weft::detail {
namespace {

/// "Momentum" for "optim::(anonymous namespace)::Momentum<std::pair<int, int>>".
std::string bare_name(const std::type_info& type) {
  std::string outside_brackets;
  for (int depth = 0; const char letter : name_of(type)) {
    if (letter == '<') ++depth;
    if (depth == 0) outside_brackets += letter;
    if (letter == '>') --depth;
  }
  return outside_brackets.substr(outside_brackets.rfind(':') + 1);
}

std::string snake_case(std::string_view name) {
  std::string words;
  for (bool follows_lower_case = false; const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && follows_lower_case) words += '_';
    words += static_cast<char>(std::tolower(letter));
    follows_lower_case = std::islower(letter) != 0 || std::isdigit(letter) != 0;
  }
  return words;
}

}  // namespace

bool Link::applies_to(const Leaf& leaf) const {
  const auto chooses = [&](const Filter& filter) { return leaf.is_chosen_by(filter); };
  return std::ranges::all_of(masks, chooses) && std::ranges::none_of(exclusions, chooses);
}

std::string rule_name(std::string_view who, std::string name, const std::type_info& type) {
  if (name.find('.') != std::string::npos)
    fail(who, ": the name \"", name, "\" becomes one segment of a path, so it cannot hold a dot");
  return name.empty() ? snake_case(bare_name(type)) : std::move(name);
}

std::string numbered(const std::string& name, int use) { return use == 1 ? name : concat(name, '_', use); }

void store_slots(TreeRef updated, std::span<Tensor> slots) {
  const std::vector<Tensor> tensors = tensors_of(updated);
  if (tensors.size() != slots.size()) {
    fail("per_tensor: init made ", slots.size(), " slots, but update left ", tensors.size(),
         "; give every slot a value in init, and keep them all");
  }
  std::ranges::copy(tensors, slots.begin());
}

}  // namespace weft::detail
