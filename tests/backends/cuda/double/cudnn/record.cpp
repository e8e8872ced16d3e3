#include "backends/cuda/double/cudnn/record.h"

#include <iomanip>
#include <sstream>

namespace weft::test::gpu::cudnn {
namespace {

int read_number(std::istream& stream) {
  int number = 0;
  stream >> number;
  return number;
}

std::shared_ptr<Record> read_record(std::istream& stream) {
  auto record = std::make_shared<Record>();
  record->type = static_cast<cudnnBackendDescriptorType_t>(read_number(stream));
  record->is_invented = true;
  for (int values = read_number(stream); values > 0; --values) {
    const auto name = static_cast<Record::Name>(read_number(stream));
    stream >> std::quoted(record->values[name]);
  }
  for (int attributes = read_number(stream); attributes > 0; --attributes) {
    Record::Parts& parts = record->parts[static_cast<Record::Name>(read_number(stream))];
    for (int count = read_number(stream); count > 0; --count) parts.push_back(read_record(stream));
  }
  return record;
}

}  // namespace

const Record& Record::part(Name name) const {
  require(parts.contains(name), "attribute ", static_cast<int>(name), " is not set");
  return *parts.at(name).at(0);
}

std::string serialize(const Record& record) {
  std::ostringstream stream;
  stream << record.type << ' ' << record.values.size() << ' ';
  for (const auto& [name, bytes] : record.values) stream << name << ' ' << std::quoted(bytes) << ' ';
  stream << record.parts.size() << ' ';
  for (const auto& [name, parts] : record.parts) {
    stream << name << ' ' << parts.size() << ' ';
    for (const auto& part : parts) stream << serialize(*part);
  }
  return stream.str();
}

std::shared_ptr<Record> deserialize(const std::string& text) {
  std::istringstream stream(text);
  std::shared_ptr<Record> record = read_record(stream);
  return stream ? record : nullptr;
}

}  // namespace weft::test::gpu::cudnn
