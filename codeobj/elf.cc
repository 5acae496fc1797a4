#include "codeobj/elf.h"

#include <algorithm>

namespace keel::codeobj {
namespace {

bool takes_room(const Elf64_Ehdr& file, const Elf64_Shdr& section) {
  if (section.sh_type == SHT_NULL || section.sh_type == SHT_NOBITS) return false;
  // Unlinked cubins give uninitialised global, local, shared and reserved memory their own types.
  const uint32_t own = section.sh_type - SHT_LOPROC;
  return file.e_machine != EM_CUDA || (own != 0x7 && own != 0x9 && own != 0xa && own != 0x15);
}

uint64_t count_entries(const Elf::Section& table, uint64_t entry_size) {
  if (table.header.sh_entsize != entry_size || table.bytes.size() % entry_size != 0) {
    refuse("ELF section ", quote(table.name), " is not a table of ", entry_size, "-byte entries");
  }
  return table.bytes.size() / entry_size;
}

}  // namespace

Elf64_Ehdr read_elf_header(Bytes bytes) {
  const Bytes identity = slice(bytes, 0, EI_NIDENT, "the ELF header");
  if (identity[EI_CLASS] != ELFCLASS64 || identity[EI_DATA] != ELFDATA2LSB) {
    refuse("only 64-bit little-endian ELF files can be read");
  }
  return load<Elf64_Ehdr>(bytes, 0, "the ELF header");
}

Elf::Elf(Bytes bytes, Budget* shared)
    : bytes_(bytes),
      header_(read_elf_header(bytes)),
      own_budget_(bytes.size()),
      budget_(shared ? *shared : own_budget_) {
  read_sections();
  read_segments();
}

Bytes Elf::claim(uint64_t offset, uint64_t size, std::string_view what) {
  const Bytes range = slice(bytes_, offset, size, what);
  extent_ = std::max(extent_, offset + size);
  return range;
}

void Elf::read_sections() {
  if (header_.e_shoff == 0 && header_.e_shnum == 0) return;
  if (header_.e_shentsize != sizeof(Elf64_Shdr) || header_.e_shoff < sizeof(Elf64_Ehdr)) {
    refuse("the ELF header describes its section table wrongly");
  }
  // Numbers too large for the file's header are kept in the first section's.
  const auto first = load<Elf64_Shdr>(bytes_, header_.e_shoff, "the ELF section table");
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  const uint32_t names = header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link;
  const Bytes table =
      claim(header_.e_shoff, multiply(count, sizeof(Elf64_Shdr)), "the ELF section table");
  budget_.spend(table.size());
  sections_.resize(count);
  for (uint64_t index = 0; index < count; ++index) {
    Section& entry = sections_[index];
    entry.header = load<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), "a section header");
    if (takes_room(header_, entry.header)) {
      entry.bytes = claim(entry.header.sh_offset, entry.header.sh_size, "an ELF section");
    }
  }
  if (names == SHN_UNDEF) return;
  const Section& strings = section(names, "the ELF header");
  for (Section& entry : sections_) entry.name = string(strings, entry.header.sh_name);
}

void Elf::read_segments() {
  if (header_.e_phnum == 0) return;
  if (header_.e_phentsize != sizeof(Elf64_Phdr)) {
    refuse("the ELF header describes its segment table wrongly");
  }
  const Bytes table =
      claim(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr), "the ELF segment table");
  budget_.spend(table.size());
  for (uint64_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Phdr)) {
    const auto segment = load<Elf64_Phdr>(table, offset, "a segment header");
    if (segment.p_filesz != 0) claim(segment.p_offset, segment.p_filesz, "an ELF segment");
    if (segment.p_type == PT_LOAD && (segment.p_filesz > segment.p_memsz ||
                                      add(segment.p_vaddr, segment.p_memsz) == UINT64_MAX)) {
      refuse("ELF segment ", segments_.size(), " does not fit the memory that it asks for");
    }
    segments_.push_back(segment);
  }
}

const Elf::Section& Elf::section(uint64_t index, std::string_view user) const {
  if (index >= sections_.size()) {
    refuse(user, " refers to section ", index, ", but there are ", sections_.size());
  }
  return sections_[index];
}

std::string_view Elf::string(const Section& table, uint64_t offset) {
  if (table.header.sh_type != SHT_STRTAB) refuse("ELF names are not in a string table");
  const std::string_view text = as_text(table.bytes);
  const size_t end = text.find('\0', offset);
  if (end == std::string_view::npos) refuse("an ELF name lies outside its string table");
  check_limit(end - offset, limits::kNameBytes, "the length of a name");
  budget_.spend(end - offset);
  return text.substr(offset, end - offset);
}

const Elf::Section* Elf::find(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Elf::Section* Elf::find(uint32_t type) const {
  for (const Section& entry : sections_) {
    if (entry.header.sh_type == type) return &entry;
  }
  return nullptr;
}

std::vector<Elf::Symbol> Elf::symbols() {
  const Section* table = find(SHT_SYMTAB);
  if (!table) table = find(SHT_DYNSYM);
  return table ? symbols(*table) : std::vector<Symbol>();
}

std::vector<Elf::Symbol> Elf::symbols(const Section& table) {
  const Section& names = section(table.header.sh_link, "a symbol table");
  const Section* large_indices = find(SHT_SYMTAB_SHNDX);
  budget_.spend(table.bytes.size() + sections_.size());
  std::vector<Symbol> result(count_entries(table, sizeof(Elf64_Sym)));
  for (size_t index = 0; index < result.size(); ++index) {
    const auto entry = load<Elf64_Sym>(table.bytes, index * sizeof(Elf64_Sym), "a symbol");
    uint32_t home = entry.st_shndx < SHN_LORESERVE ? entry.st_shndx : SHN_UNDEF;
    if (entry.st_shndx == SHN_XINDEX && large_indices) {
      home = load<uint32_t>(large_indices->bytes, index * 4, "a symbol's section index");
    }
    result[index] = {.name = string(names, entry.st_name),
                     .type = static_cast<uint8_t>(ELF64_ST_TYPE(entry.st_info)),
                     .binding = static_cast<uint8_t>(ELF64_ST_BIND(entry.st_info)),
                     .other = entry.st_other,
                     .section = home == SHN_UNDEF ? nullptr : &section(home, "a symbol"),
                     .undefined = entry.st_shndx == SHN_UNDEF,
                     .value = entry.st_value,
                     .size = entry.st_size};
  }
  return result;
}

std::vector<Elf::Note> Elf::notes() {
  std::vector<Note> result;
  for (const Section& entry : sections_) {
    if (entry.header.sh_type != SHT_NOTE) continue;
    budget_.spend(entry.bytes.size());
    for (uint64_t offset = 0; offset < entry.bytes.size();) {
      const auto note = load<Elf64_Nhdr>(entry.bytes, offset, "an ELF note");
      offset += sizeof note;
      const auto owner = as_text(slice(entry.bytes, offset, note.n_namesz, "an ELF note"));
      offset = align_up(offset + note.n_namesz, 4);
      result.push_back({owner.substr(0, owner.find('\0')), note.n_type,
                        slice(entry.bytes, offset, note.n_descsz, "an ELF note")});
      offset = align_up(offset + note.n_descsz, 4);
    }
  }
  return result;
}

Bytes Elf::contents(const Symbol& symbol, uint64_t size) const {
  if (!symbol.section) refuse("symbol ", quote(symbol.name), " is not defined");
  const uint64_t start = header_.e_type == ET_REL ? 0 : symbol.section->header.sh_addr;
  return slice(symbol.section->bytes, symbol.value - start, size, "symbol " + quote(symbol.name));
}

bool Elf::is_loaded(uint64_t address, uint32_t flags) {
  budget_.spend(segments_.size());
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags &&
           address - segment.p_vaddr < segment.p_memsz;
  });
}

void Elf::check_relocations(const Section& table) {
  const uint64_t size = table.header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
  const uint64_t count = count_entries(table, size);
  const Section& symbols = section(table.header.sh_link, "a relocation table");
  const Section& target = section(table.header.sh_info, "a relocation table");
  budget_.spend(table.bytes.size());
  for (uint64_t index = 0; index < count; ++index) {
    const auto entry = load<Elf64_Rel>(table.bytes, index * size, "a relocation");
    const uint64_t symbol = ELF64_R_SYM(entry.r_info);
    if (symbol != 0 && symbol >= symbols.bytes.size() / sizeof(Elf64_Sym)) {
      refuse("a relocation in ", quote(table.name), " refers to a symbol that does not exist");
    }
    const bool inside = table.header.sh_info == SHN_UNDEF
                            ? is_loaded(entry.r_offset, 0)
                            : entry.r_offset - target.header.sh_addr <= target.header.sh_size;
    if (!inside) refuse("a relocation in ", quote(table.name), " points outside the image");
  }
}

void Elf::check_references() {
  if (sections_.empty()) refuse("the ELF file has no sections");
  for (const Section& entry : sections_) {
    const uint32_t type = entry.header.sh_type;
    section(entry.header.sh_link, "a section");
    if (type == SHT_SYMTAB || type == SHT_DYNSYM) symbols(entry);
    if ((type == SHT_REL || type == SHT_RELA) && !entry.bytes.empty()) check_relocations(entry);
  }
  notes();
}

}  // namespace keel::codeobj
