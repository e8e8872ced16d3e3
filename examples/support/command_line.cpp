#include "support/command_line.h"

#include <weft/core/error.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <concepts>
#include <iostream>
#include <new>

namespace support {
namespace {

using weft::detail::concat;

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;

template <class Number>
std::string describe(Range<Number> range) {
  const char* kind = std::integral<Number> ? "a whole number" : "a number";
  if (range.high == Range<Number>{}.high) return concat(kind, ", ", range.low, " or more");
  return concat(kind, " from ", range.low, " to ", range.high);
}

// CLI11's own conversion reads "010" as 8, takes "nan", and does not say what would work.
template <class Number>
Number parse_number(const std::string& flag, const std::string& text, Range<Number> range) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= range.low && value <= range.high) return value;
  throw CLI::ValidationError(flag, concat("got '", text, "' but needs ", describe(range)));
}

template <class Number, class Destination>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Destination& value, const std::string& help,
                        Range<Number> range) {
  const auto store = [flag, &value, range](const std::string& text) {
    value = parse_number(flag, text, range);
  };
  return app.add_option_function<std::string>(flag, store, help)
      ->type_name(std::integral<Number> ? "N" : "X");
}

CLI::Option* add_choice(CLI::App& app, const std::string& name, std::string& value,
                        const std::vector<std::string>& choices, const std::string& help) {
  const std::string listed = weft::detail::join(choices);
  const auto store = [name, &value, choices, listed](const std::string& text) {
    if (std::ranges::find(choices, text) == choices.end()) {
      throw CLI::ValidationError(name, concat("got '", text, "' but needs one of ", listed));
    }
    value = text;
  };
  return app.add_option_function<std::string>(name, store, concat(help, ": ", listed));
}

}  // namespace

struct CommandLine::Parser {
  CLI::App app;
};

CommandLine::CommandLine(const std::string& program, const std::string& description)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name(program)->description(description);
  // A flag added to the end of a command overrides an earlier one.
  parser_->app.option_defaults()->take_last();
}

CommandLine::~CommandLine() = default;

void CommandLine::integer(const std::string& flag, int64_t& value, const std::string& help,
                          Range<int64_t> range) {
  add_number(parser_->app, flag, value, help, range)->default_str(concat(value));
}

void CommandLine::integer(const std::string& flag, std::optional<int64_t>& value, const std::string& help,
                          Range<int64_t> range) {
  add_number(parser_->app, flag, value, help, range);
}

void CommandLine::real(const std::string& flag, double& value, const std::string& help, Range<double> range) {
  add_number(parser_->app, flag, value, help, range)->default_str(concat(value));
}

void CommandLine::real(const std::string& flag, std::optional<double>& value, const std::string& help,
                       Range<double> range) {
  add_number(parser_->app, flag, value, help, range);
}

void CommandLine::text(const std::string& flag, std::string& value, const std::string& help) {
  parser_->app.add_option(flag, value, help)->default_str(value);
}

void CommandLine::path(const std::string& flag, const std::string& kind, std::optional<std::string>& value,
                       const std::string& help) {
  const auto store = [flag, &value](const std::string& text) {
    if (text.empty()) throw CLI::ValidationError(flag, "got '' but needs a path");
    value = text;
  };
  parser_->app.add_option_function<std::string>(flag, store, help)->type_name(kind);
}

void CommandLine::device(const std::string& flag, weft::Device& value, const std::string& help) {
  const auto store = [flag, &value](const std::string& text) {
    try {
      value = weft::parse_device(text);
    } catch (const weft::Error&) {
      throw CLI::ValidationError(flag, concat("got '", text, "' but needs cpu, cuda, cuda:N or reference"));
    }
  };
  parser_->app.add_option_function<std::string>(flag, store, help + ": cpu, cuda, cuda:N or reference")
      ->type_name("NAME")
      ->default_str(to_string(value));
}

void CommandLine::toggle(const std::string& flag, bool& value, const std::string& help) {
  parser_->app.add_flag(flag, value, help);
}

void CommandLine::one_of(const std::string& flag, std::string& value, const std::vector<std::string>& choices,
                         const std::string& help) {
  add_choice(parser_->app, flag, value, choices, help)->type_name("NAME")->default_str(value);
}

void CommandLine::choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                         const std::string& help) {
  add_choice(parser_->app, name, value, choices, help)->type_name("")->required();
}

std::map<std::string, std::string> CommandLine::given() const {
  std::map<std::string, std::string> texts;
  for (const CLI::Option* option : parser_->app.get_options()) {
    if (option->count() > 0) texts[option->get_name()] = option->results().back();
  }
  return texts;
}

int CommandLine::run(int argc, const char* const* argv, const std::function<void()>& body) {
  const std::string& program = parser_->app.get_name();
  try {
    parser_->app.parse(argc, argv);
    body();
    return 0;
  } catch (const CLI::CallForHelp&) {
    std::cout << parser_->app.help();
    return 0;
  } catch (const CLI::ParseError& error) {
    std::cerr << program << ": " << error.what() << "; --help lists what it takes\n";
    return kBadUsage;
  } catch (const Stopped& stopped) {
    std::cerr << program << ": " << stopped.what() << '\n';
    return stopped.status();
  } catch (const std::bad_alloc&) {
    std::cerr << program << ": ran out of memory; choose smaller sizes\n";
    return kFailure;
  } catch (const std::exception& error) {
    std::cerr << program << ": " << error.what() << '\n';
    return kFailure;
  }
}

}  // namespace support
