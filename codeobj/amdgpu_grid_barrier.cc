#include "codeobj/amdgpu_grid_barrier.h"

#include <bitset>
#include <cstring>
#include <map>

namespace keel::codeobj {
namespace {

// The first words of instructions, without their registers.
struct AmdOpcodes {
  uint32_t barrier;  // ds_gws_barrier
  uint32_t get_pc;   // s_getpc_b64
  uint32_t jump;     // s_setpc_b64
  uint32_t call;     // s_swappc_b64
  uint32_t load;     // s_load_dwordx2
};

constexpr AmdOpcodes kGfx9Opcodes = {0xd93b0000, 0xbe801c00, 0xbe801d00, 0xbe801e00, 0xc0040000};
constexpr AmdOpcodes kGfx10Opcodes = {0xd8760000, 0xbe801f00, 0xbe802000, 0xbe802100, 0xf4040000};

using AmdWords = std::array<uint32_t, 3>;

// Gives `visit` each address in the code, with the words that start there.
void for_each_code_word(Elf& elf, const auto& visit) {
  for (const Elf::Section& section : elf.sections()) {
    if (!(section.header.sh_flags & SHF_EXECINSTR)) continue;
    const Bytes code = section.bytes;
    elf.budget().spend(code.size());
    for (uint64_t at = 0; at + 4 <= code.size(); at += 4) {
      AmdWords words{};
      if (code.size() - at >= sizeof words) {
        std::memcpy(words.data(), &code[at], sizeof words);
      } else {
        std::memcpy(words.data(), &code[at], code.size() - at);
      }
      visit(section.header.sh_addr + at, words);
    }
  }
}

// The second word is a register.
bool is_grid_barrier(const AmdOpcodes& opcodes, const AmdWords& words) {
  return words[0] == opcodes.barrier && words[1] < 256;
}

class AmdCallGraph {
 public:
  AmdCallGraph(Elf& elf, const std::vector<Elf::Symbol>& symbols, const AmdOpcodes& opcodes)
      : elf_(elf) {
    for (const Elf::Symbol& symbol : symbols) {
      if (symbol.section && symbol.type == STT_FUNC) functions_[symbol.value].size = symbol.size;
    }
    for (const Elf::Section& section : elf.sections()) {
      if (section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC) {
        read_relocations(section);
      }
    }
    read_addresses(opcodes);
    read_functions(opcodes);
  }

  std::set<uint64_t> callers_of_barrier() const {
    std::set<uint64_t> found;
    std::vector<uint64_t> pending;
    const auto add = [&](uint64_t function) {
      if (found.insert(function).second) pending.push_back(function);
    };
    for (const auto& [start, function] : functions_) {
      if (function.has_barrier) add(start);
    }
    bool pointers_reach_it = false;
    while (!pending.empty()) {
      const Function& callee = functions_.at(pending.back());
      pending.pop_back();
      bool is_kept = callee.is_in_data;
      for (const uint64_t user : callee.users) {
        add(user);
        is_kept |= functions_.at(user).addresses_formed > functions_.at(user).calls;
      }
      if (!is_kept || pointers_reach_it) continue;
      pointers_reach_it = true;
      for (const auto& [start, function] : functions_) {
        if (function.calls_a_pointer()) add(start);
      }
    }
    return found;
  }

 private:
  struct Function {
    // Several calls may share one address, so their number alone does not tell.
    bool calls_a_pointer() const {
      return calls_what_it_loads ||
             (calls > addresses_formed && (addresses_formed == 0 || reads_first_lane));
    }

    uint64_t size = 0;  // 0 if it has no symbol.
    bool has_barrier = false;
    bool is_in_data = false;  // As in a table of virtual functions.
    bool calls_what_it_loads = false;
    bool reads_first_lane = false;  // As it must, to call a pointer that is in a vector register.
    uint64_t calls = 0;
    uint64_t addresses_formed = 0;
    std::vector<uint64_t> users;  // The functions that form its address.
  };

  // Null unless the address is one of code. A stripped file's functions become known here.
  Function* add_target(uint64_t address) {
    if (!elf_.is_loaded(address, PF_X)) return nullptr;
    const auto holder = function_at(address);
    const bool is_inside =
        holder != functions_.end() && address - holder->first < holder->second.size;
    return is_inside ? &holder->second : &functions_[address];
  }

  std::map<uint64_t, Function>::iterator function_at(uint64_t address) {
    const auto next = functions_.upper_bound(address);
    return next == functions_.begin() ? functions_.end() : std::prev(next);
  }

  void read_relocations(const Elf::Section& table) {
    const Elf::Section* offsets = elf_.find(".got");
    elf_.budget().spend(table.bytes.size());
    for (uint64_t at = 0; at + sizeof(Elf64_Rela) <= table.bytes.size(); at += sizeof(Elf64_Rela)) {
      const auto relocation = load<Elf64_Rela>(table.bytes, at, "a relocation");
      uint64_t target = relocation.r_addend;
      const uint64_t symbol = ELF64_R_SYM(relocation.r_info);
      if (symbol != 0 && table.header.sh_link < elf_.sections().size()) {
        const Bytes symbols = elf_.sections()[table.header.sh_link].bytes;
        target += load<Elf64_Sym>(symbols, symbol * sizeof(Elf64_Sym), "a symbol").st_value;
      }
      if (offsets && relocation.r_offset - offsets->header.sh_addr < offsets->header.sh_size) {
        offset_table_[relocation.r_offset] = target;
      } else if (Function* function = add_target(target)) {
        function->is_in_data = true;
      }
    }
  }

  void read_addresses(const AmdOpcodes& opcodes) {
    constexpr uint32_t kAddConstant = 0x8000ff00;  // s_add_u32, with the constant in the next word.
    for_each_code_word(elf_, [&](uint64_t address, const AmdWords& words) {
      if ((words[0] & ~kScalarRegisters) != opcodes.get_pc ||
          (words[1] & ~kScalarRegisters) != kAddConstant) {
        return;
      }
      const uint64_t target = address + 4 + static_cast<int32_t>(words[2]);
      const auto entry = offset_table_.find(target);
      if (Function* function = add_target(entry == offset_table_.end() ? target : entry->second)) {
        formed_at_[address] = function;
      }
    });
  }

  // Needs to know where all functions start.
  void read_functions(const AmdOpcodes& opcodes) {
    constexpr uint32_t kReadFirstLane = 0x7e000400;  // v_readfirstlane_b32
    constexpr uint32_t kReturnAddress = 30;
    constexpr uint64_t kBytesToFormAddress = 20;
    std::bitset<256> loaded;  // The scalar registers that come from memory other than the table.
    for_each_code_word(elf_, [&](uint64_t address, const AmdWords& words) {
      const auto holder = function_at(address);
      if (holder == functions_.end()) return;
      Function& function = holder->second;
      if (address == holder->first) loaded.reset();
      const uint32_t opcode = words[0] & ~kScalarRegisters;
      const uint32_t source = words[0] & 0xff;
      if (opcode == opcodes.call || (opcode == opcodes.jump && source != kReturnAddress)) {
        ++function.calls;
        function.calls_what_it_loads |= loaded[source];
      } else if (opcode == opcodes.get_pc && formed_at_.contains(address)) {
        ++function.addresses_formed;
        formed_at_[address]->users.push_back(holder->first);
        loaded[words[0] >> 16 & 0x7f] = false;
      } else if ((words[0] & 0xfffc0000) == opcodes.load) {
        loaded[words[0] >> 6 & 0x7f] = !formed_at_.contains(address - kBytesToFormAddress);
      }
      function.reads_first_lane |= (words[0] & 0xfe01fe00) == kReadFirstLane;
      function.has_barrier |= is_grid_barrier(opcodes, words);
    });
  }

  // The target and the first source of a scalar instruction.
  static constexpr uint32_t kScalarRegisters = 0x7f00ff;

  Elf& elf_;
  std::map<uint64_t, Function> functions_;     // By start. Each runs up to the next.
  std::map<uint64_t, uint64_t> offset_table_;  // What each entry holds, by its address.
  std::map<uint64_t, Function*> formed_at_;    // By the instruction that starts on its address.
};

}  // namespace

std::set<uint64_t> functions_that_reach_grid_barrier(Elf& elf,
                                                     const std::vector<Elf::Symbol>& symbols) {
  if (elf.header().e_type == ET_REL) return {};
  // Most files have no barrier. In the others, its encoding tells that of the calls.
  const AmdOpcodes* opcodes = nullptr;
  for_each_code_word(elf, [&](uint64_t, const AmdWords& words) {
    if (is_grid_barrier(kGfx9Opcodes, words)) opcodes = &kGfx9Opcodes;
    if (is_grid_barrier(kGfx10Opcodes, words)) opcodes = &kGfx10Opcodes;
  });
  if (!opcodes) return {};
  return AmdCallGraph(elf, symbols, *opcodes).callers_of_barrier();
}

}  // namespace keel::codeobj
