#include <weft/core/ops/creation.h>
#include <weft/distributed/collectives.h>
#include <weft/io/detail/first_rank.h>

#include <exception>

namespace weft::detail {
namespace {

enum class Outcome : uint8_t { nothing, text, error };

}  // namespace

std::optional<std::string> ask_first_rank(const distributed::Group& group,
                                          FunctionRef<std::optional<std::string>()> work) {
  if (group.size() == 1) return work();

  Outcome outcome = Outcome::nothing;
  std::string text;
  std::exception_ptr failure;
  try {
    if (std::optional<std::string> result = group.rank() == 0 ? work() : std::nullopt) {
      outcome = Outcome::text;
      text = std::move(*result);
    }
  } catch (const std::exception& error) {
    outcome = Outcome::error;
    text = error.what();
    failure = std::current_exception();
  }

  const DeviceScope host(Device::cpu());
  const Tensor own = tensor<int64_t>({static_cast<int64_t>(outcome), std::ssize(text)});
  const std::vector<int64_t> announced = distributed::broadcast(own, group).to_vector<int64_t>();
  outcome = static_cast<Outcome>(announced[0]);
  if (outcome == Outcome::nothing) return std::nullopt;

  text.resize(announced[1]);
  const std::span bytes = std::as_writable_bytes(std::span(text));
  distributed::broadcast(from_bytes({announced[1]}, DType::u8, bytes), group).copy_bytes_to(bytes);
  if (failure) std::rethrow_exception(failure);
  if (outcome == Outcome::error) throw Error(text);
  return text;
}

void on_first_rank(const distributed::Group& group, FunctionRef<void()> work) {
  ask_first_rank(group, [&] {
    work();
    return std::optional<std::string>();
  });
}

}  // namespace weft::detail
