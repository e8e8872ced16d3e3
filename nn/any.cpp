#include <weft/nn/any.h>

namespace weft::detail {

ModuleBox::ModuleBox(std::unique_ptr<ErasedModule> held) : held_(std::move(held)) {}

ModuleBox::ModuleBox(ModuleBox&& other) noexcept = default;

ModuleBox& ModuleBox::operator=(ModuleBox&& other) noexcept {
  ModuleBox incoming(std::move(other));
  held_.swap(incoming.held_);
  mark_ = std::move(incoming.mark_);
  return *this;
}

ModuleBox::~ModuleBox() = default;

const ErasedModule& ModuleBox::held() const {
  if (!held_) fail("Any: its module was moved away; assign another to it, or use clone to copy a module");
  return *held_;
}

const void* ModuleBox::object() const {
  const void* object = held().tree().object;
  mark_.note_use();
  return object;
}

void* ModuleBox::find(const std::type_info& type) const {
  void* module = const_cast<void*>(object());  // `Any` adds const again where it is const itself
  return held_->type() == type ? module : nullptr;
}

void* ModuleBox::require(const std::type_info& type) const {
  void* module = find(type);
  if (module == nullptr) {
    fail("Any: it holds ", name_of(held_->type()), ", not ", name_of(type),
         "; use get_if to test for a type");
  }
  return module;
}

void ModuleBox::walk(Visitor& visitor, const Path& path) const {
  visitor.held_type(held().type(), path);
  held_->tree().walk(visitor, path);
}

ModuleBox ModuleBox::rebuild(Rebuilder& rebuilder) const { return ModuleBox(held().rebuild(rebuilder)); }

void fail_null_function() { fail("Any: the function pointer is null; pass a function or a module"); }

}  // namespace weft::detail
