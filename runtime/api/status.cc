// The calls of keel/status.h.
#include "keel/status.h"

#include "runtime/queue/queue.h"

using namespace keel::runtime;

const char* keel_error_message(void) { return last_message(); }

const char* keel_status_name(keel_status_t status) { return status_name(status); }

keel_status_t keel_set_label(void* handle, const char* label) {
  return guard([&] {
    const HandleHeader& header = required(static_cast<HandleHeader*>(handle), "the handle");
    const std::string text = &required(label, "the label");
    if (debug::on()) debug::set_label(&header, text);
    if (const Queue* queue = Queue::find(static_cast<keel_queue_t*>(handle)))
      queue->show_label(text);
  });
}

uint32_t keel_version(void) {
  return KEEL_VERSION_MAJOR * 1000000 + KEEL_VERSION_MINOR * 1000 + KEEL_VERSION_PATCH;
}
