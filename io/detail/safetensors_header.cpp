#include <weft/core/error.h>
#include <weft/io/detail/safetensors_header.h>
#include <weft/io/json/parse.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <utility>

namespace weft::detail {
namespace {

constexpr std::string_view kMetadataKey = "__metadata__";

// The first row for each dtype is the one that is written.
constexpr auto kStoredTypes = std::to_array<StoredType>({
    {"BOOL", 1, DType::bool_},
    {"U8", 1, DType::u8},
    {"U32", 4, DType::u32},
    {"I32", 4, DType::i32},
    {"I64", 8, DType::i64},
    {"BF16", 2, DType::bf16},
    {"F16", 2, DType::f16},
    {"F32", 4, DType::f32},
    {"F64", 8, DType::f64},
    {"I8", 1, DType::i32},
    {"I16", 2, DType::i32},
    {"U16", 2, DType::i32},
});

StoredType parse_type(const std::string& subject, const Json& entry) {
  const auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string()) fail(subject, " needs a \"dtype\" that is a string");
  const auto name = field->get<std::string>();
  std::vector<std::string_view> known;
  for (const StoredType& type : kStoredTypes) {
    if (type.name == name) return type;
    known.push_back(type.name);
  }
  fail(subject, " has dtype ", name, ", which Weft cannot hold; convert it to one of ", join(known));
}

std::vector<int64_t> parse_counts(const std::string& subject, const Json& entry, const char* key) {
  const auto is_count = [](const Json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
  };
  const auto field = entry.find(key);
  if (field == entry.end() || !field->is_array() || !std::all_of(field->begin(), field->end(), is_count)) {
    fail(subject, " needs a \"", key, "\" that is a list of integers from 0 to 2^63 - 1");
  }
  return field->get<std::vector<int64_t>>();
}

StoredTensor parse_tensor(const std::string& name, const Json& entry) {
  const std::string subject = concat("tensor \"", name, "\"");
  const std::vector<int64_t> sizes = parse_counts(subject, entry, "shape");
  if (sizes.size() > kMaxRank) fail(subject, " has ", sizes.size(), " axes; Weft allows ", kMaxRank);
  check_sizes(subject, sizes);

  const std::vector<int64_t> offsets = parse_counts(subject, entry, "data_offsets");
  if (offsets.size() != 2)
    fail(subject, " has ", offsets.size(), " data_offsets; it needs a start and an end");

  StoredTensor tensor{.name = name, .type = parse_type(subject, entry), .shape = sizes, .offset = offsets[0]};
  if (offsets[1] - offsets[0] != tensor.bytes()) {
    fail(subject, " is ", tensor.type.name, tensor.shape, " and needs ", tensor.bytes(),
         " bytes, but its data_offsets are [", join(offsets), "]");
  }
  return tensor;
}

io::Metadata parse_metadata(const Json& entry) {
  io::Metadata metadata;
  for (const auto& [key, value] : entry.get_ref<const Json::object_t&>()) {
    if (!value.is_string())
      fail("metadata \"", key, "\" is of type ", value.type_name(), "; it must be a string");
    metadata.emplace(key, value.get<std::string>());
  }
  return metadata;
}

/// Takes each top-level entry as soon as it is parsed. A finished JSON document would have lost their
/// order, and would have hidden a repeated key.
SafetensorsHeader parse_entries(std::string_view text) {
  SafetensorsHeader header;
  std::set<std::string> names;
  parse_json(text, "its header", [&](std::span<const OpenJson> around, const Json& value) {
    if (!(around.empty() ? value : around[0].value).is_object()) fail("its header is not a JSON object");
    if (around.size() == 2 && around[1].value.contains(around[1].key)) {
      fail('"', around[0].key, "\" lists \"", around[1].key, "\" twice");
    }
    if (around.size() != 1) return false;

    const std::string& name = around[0].key;
    if (!names.insert(name).second) fail("its header lists \"", name, "\" twice");
    if (name == kMetadataKey && value.is_null()) return true;
    if (!value.is_object()) fail('"', name, "\" in its header is not a JSON object");
    if (name == kMetadataKey) {
      header.metadata = parse_metadata(value);
    } else {
      header.tensors.push_back(parse_tensor(name, value));
    }
    return true;
  });
  return header;
}

void check_coverage(std::vector<StoredTensor> tensors, int64_t data_bytes) {
  std::ranges::stable_sort(tensors, {}, [](const StoredTensor& t) { return std::pair(t.offset, t.bytes()); });
  int64_t covered = 0;
  std::string_view previous;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset < covered) fail("tensors \"", previous, "\" and \"", tensor.name, "\" overlap");
    if (tensor.offset > covered) {
      fail("no tensor owns the ", tensor.offset - covered, " bytes before \"", tensor.name, "\"");
    }
    covered += tensor.bytes();
    previous = tensor.name;
  }
  if (covered > data_bytes) {
    fail("it is truncated: its tensors need ", covered, " bytes, but only ", data_bytes,
         " follow the header");
  }
  if (covered < data_bytes) fail("no tensor owns its last ", data_bytes - covered, " bytes");
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace),
         " is not UTF-8, as names and metadata must be");
  }
}

}  // namespace

StoredType stored_type_of(DType dtype) { return *std::ranges::find(kStoredTypes, dtype, &StoredType::dtype); }

SafetensorsHeader parse_safetensors_header(std::string_view text, int64_t data_bytes) {
  SafetensorsHeader header = parse_entries(text);
  check_coverage(header.tensors, data_bytes);
  return header;
}

std::string format_safetensors_header(const SafetensorsHeader& header) {
  std::vector<std::string> entries;
  if (!header.metadata.empty()) {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : header.metadata) {
      pairs.push_back(json_string(key) + ':' + json_string(value));
    }
    entries.push_back(concat('"', kMetadataKey, "\":{", join(pairs, ","), '}'));
  }
  for (const StoredTensor& tensor : header.tensors) {
    if (tensor.name == kMetadataKey)
      fail("the format reserves the name \"", kMetadataKey, "\"; rename that tensor");
    entries.push_back(concat(json_string(tensor.name), R"(:{"dtype":")", tensor.type.name, R"(","shape":[)",
                             join(tensor.shape, ","), R"(],"data_offsets":[)", tensor.offset, ',',
                             tensor.offset + tensor.bytes(), "]}"));
  }
  std::string text = concat('{', join(entries, ","), '}');
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

}  // namespace weft::detail
