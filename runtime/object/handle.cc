#include "runtime/object/handle.h"

namespace keel::runtime {

HandleHeader::HandleHeader(const void* type, const char* noun) : type_(type) {
  base::watch_forks();
  debug::start();
  if (debug::on()) [[unlikely]]
    debug::note_creation(this, noun, callers_);
}

void* HandleHeader::operator new(size_t size) { return ::operator new(size); }

void* HandleHeader::operator new(size_t size, std::align_val_t alignment) {
  return ::operator new(size, alignment);
}

void HandleHeader::operator delete(void* memory) {
  if (!debug::on()) ::operator delete(memory);
}

void HandleHeader::operator delete(void* memory, std::align_val_t alignment) {
  if (!debug::on()) ::operator delete(memory, alignment);
}

}  // namespace keel::runtime
