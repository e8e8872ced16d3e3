#include <weft/core/elements.h>

#include <algorithm>

namespace weft::detail {

void convert_elements(const void* source, DType from, void* destination, DType to, int64_t count) {
  with_element_type(from, [&]<class From>() {
    with_element_type(to, [&]<class To>() {
      const auto* first = static_cast<const From*>(source);
      std::transform(first, first + count, static_cast<To*>(destination), convert_element<To, From>);
    });
  });
}

}  // namespace weft::detail
