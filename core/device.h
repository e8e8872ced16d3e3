#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace weft {

/// Where a tensor lives and which back end computes with it.
class Device {
 public:
  enum class Kind : uint8_t { cpu, reference, cuda };

  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  /// Plain loops on one core, with nothing fused: slow, and what the other back ends are checked against.
  static constexpr Device reference() { return {Kind::reference, 0}; }
  static constexpr Device cuda(int index = 0) { return {Kind::cuda, index}; }

  constexpr Kind kind() const { return kind_; }
  constexpr int index() const { return index_; }
  bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}

  Kind kind_;
  int index_;
};

std::string to_string(Device device);
std::ostream& operator<<(std::ostream& stream, Device device);

/// Where this thread makes new tensors: the CPU, unless a `DeviceScope` says otherwise.
Device default_device();

/// Sets this thread's default device until it is destroyed.
class DeviceScope {
 public:
  [[nodiscard]] explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  Device previous_;
};

/// How many threads the CPU back end uses: one per core in the process's affinity mask, unless
/// `WEFT_NUM_THREADS` or `set_thread_count` says otherwise.
int thread_count();
void set_thread_count(int count);

}  // namespace weft
