// What the commands print: tables for people, JSON for programs, and errors. Everything here takes
// text from files and drivers as it comes, and makes it harmless.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "keel/status.h"

namespace keel::tool {

// Throws the calling thread's error message unless `status` is KEEL_OK.
void check(keel_status_t status);

// Occupies the standard descriptors that are closed, or else the next file that is opened would
// receive what is printed. Using them still fails.
void occupy_standard_descriptors();

// From now on only this header's functions reach standard output. What a kernel or a vendor prints
// there goes to standard error, so that it cannot get into JSON.
void reserve_standard_output();

// For a child process: lets go of standard output, and prints to standard error in its place.
void leave_standard_output();

// Whether `path` is the file or the pipe that standard output leads to.
bool is_report_file(const std::string& path);

// Writes control characters, text-direction marks and invalid UTF-8 as \xNN.
std::string printable(std::string_view text);

// Shown only on a terminal, and not under NO_COLOR.
enum class Style { kPlain, kBold, kFaint, kGood, kWarning, kBad };

void print_line(std::string_view text = "", Style style = Style::kPlain);

// With at least three significant digits, and no exponent.
std::string significant(double number);

// Replaces the last such line on standard error, if that is a terminal.
void show_progress(std::string_view text);

// To standard error, after "keel: ". Keeps line breaks, for compilers' logs.
void print_error(std::string_view message);

// Throws if standard output could not be written.
void finish_output();

class Table {
 public:
  enum Alignment { kLeft, kRight };

  struct Column {
    std::string title;
    Alignment alignment = kLeft;
  };

  struct Cell {
    Cell(std::string_view text, Style style = Style::kPlain)
        : text(printable(text)), style(style) {}
    Cell(const std::string& text) : Cell(std::string_view(text)) {}
    Cell(const char* text) : Cell(std::string_view(text)) {}

    std::string text;
    Style style;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add_row(std::vector<Cell> cells);
  // Leaves out the columns in which every cell is empty, so a table without rows prints nothing.
  void print(size_t indent = 0) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<Cell>> rows_;
};

// Writes one JSON document to standard output as it goes, so its size costs no memory. The output
// is ASCII, with U+FFFD for invalid UTF-8.
//
//   JsonWriter json;
//   json.begin_object().field("name", name).key("sizes").begin_array().value(1).end().end();
class JsonWriter {
 public:
  enum Layout { kIndented, kOneLine };

  explicit JsonWriter(Layout layout = kIndented) : layout_(layout) {}

  JsonWriter& begin_object() { return begin('{', '}'); }
  JsonWriter& begin_array() { return begin('[', ']'); }
  JsonWriter& end();
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(std::nullptr_t) { return literal("null"); }
  JsonWriter& value(const char* text) {
    return text ? value(std::string_view(text)) : value(nullptr);
  }
  JsonWriter& value(bool truth) { return literal(truth ? "true" : "false"); }
  JsonWriter& value(double number);  // null unless finite.
  JsonWriter& value(std::integral auto number) { return literal(std::to_string(number)); }

  JsonWriter& field(std::string_view name, const auto& content) { return key(name).value(content); }
  // null for KEEL_UNKNOWN.
  JsonWriter& known_field(std::string_view name, uint64_t number) {
    return number == KEEL_UNKNOWN ? field(name, nullptr) : field(name, number);
  }

 private:
  JsonWriter& begin(char opener, char closer);
  JsonWriter& literal(std::string_view text);
  void break_line() const;

  Layout layout_;
  std::string closers_;  // Of the objects and arrays that are open.
  bool empty_ = true;    // The innermost has nothing in it yet.
  bool after_key_ = false;
};

}  // namespace keel::tool
