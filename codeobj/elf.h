// Reads 64-bit little-endian ELF files.
#pragma once

#include <elf.h>

#include <string_view>
#include <vector>

#include "codeobj/bytes.h"

namespace keel::codeobj {

inline constexpr std::string_view kElfMagic = ELFMAG;

// Refuses other kinds of ELF.
Elf64_Ehdr read_elf_header(Bytes bytes);

class Elf {
 public:
  struct Section {
    Elf64_Shdr header;
    std::string_view name;
    Bytes bytes;  // Empty if the section takes no room in the file.
  };

  struct Symbol {
    std::string_view name;
    uint8_t type;
    uint8_t binding;
    uint8_t other;
    const Section* section;  // Null if undefined, absolute or common.
    bool undefined;
    uint64_t value;
    uint64_t size;
  };

  struct Note {
    std::string_view owner;
    uint32_t type;
    Bytes bytes;
  };

  // Checks that the tables, and every section and segment, lie inside `bytes`.
  // Spends from `shared` if given, and else from a budget of its own.
  explicit Elf(Bytes bytes, Budget* shared = nullptr);
  Elf(const Elf&) = delete;
  Elf& operator=(const Elf&) = delete;

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Elf64_Phdr>& segments() const { return segments_; }
  // Where the last thing that the headers mention ends.
  uint64_t extent() const { return extent_; }
  Budget& budget() { return budget_; }

  // The first section of a name or a type, or null.
  const Section* find(std::string_view name) const;
  const Section* find(uint32_t type) const;

  // The full symbol table, or else the dynamic one.
  std::vector<Symbol> symbols();
  std::vector<Note> notes();

  // The first `size` bytes of what a symbol names.
  Bytes contents(const Symbol& symbol, uint64_t size) const;

  // Checks what a loader follows without looking: symbol tables, relocations and notes.
  void check_references();

  // Whether a loadable segment with all of `flags` holds the address.
  bool is_loaded(uint64_t address, uint32_t flags);

 private:
  Bytes claim(uint64_t offset, uint64_t size, std::string_view what);
  void read_sections();
  void read_segments();
  const Section& section(uint64_t index, std::string_view user) const;
  std::string_view string(const Section& table, uint64_t offset);
  std::vector<Symbol> symbols(const Section& table);
  void check_relocations(const Section& table);

  Bytes bytes_;
  Elf64_Ehdr header_;
  Budget own_budget_;
  Budget& budget_;
  uint64_t extent_ = sizeof(Elf64_Ehdr);
  std::vector<Section> sections_;
  std::vector<Elf64_Phdr> segments_;
};

}  // namespace keel::codeobj
