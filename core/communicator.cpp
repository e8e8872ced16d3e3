#include <weft/core/communicator.h>

#include <atomic>

namespace weft::detail {
namespace {
std::atomic<Communicator*> current = nullptr;
}  // namespace

std::string to_string(const Collective& collective) {
  const auto& [op, attrs, type, is_on_gpu] = collective;
  const std::string_view name = def_of(op).name;
  if (op == Op::barrier) return std::string(name);
  const std::string input = concat(type, is_on_gpu ? " on a GPU" : "");
  if (op == Op::broadcast_from) return concat("broadcast of ", input, " from rank ", attrs.root);
  return concat(name, attrs.combine != Combine::none ? concat(" (", attrs.combine, ')') : "", " of ", input);
}

Communicator& communicator() {
  if (Communicator* joined = current) return *joined;
  fail("distributed: a collective is to run, but this process has joined no job; call distributed::join()");
}

JobPosition job_position() {
  const Communicator* joined = current;
  return joined != nullptr ? joined->position() : JobPosition();
}

Communicator* set_communicator(Communicator* replacement) { return current.exchange(replacement); }

}  // namespace weft::detail
