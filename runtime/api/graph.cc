// The calls of keel/graph.h.
#include "keel/graph.h"
#include "runtime/api/on_queue.h"
#include "runtime/graph/graph.h"

using namespace keel::runtime;

keel_status_t keel_graph_create(keel_device_t* device, keel_graph_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(make_ref<Graph>(Device::from(device)));
  });
}

void keel_graph_retain(keel_graph_t* graph) { Graph::retain_handle(graph); }
void keel_graph_release(keel_graph_t* graph) { Graph::release_handle(graph); }

keel_status_t keel_graph_add(keel_graph_t* graph, const keel_graph_node_t* node, uint32_t* index) {
  return guard([&] {
    const uint32_t added = Graph::from(graph).add(read_struct(node, "the node"));
    if (index) *index = added;
  });
}

keel_status_t keel_graph_update(keel_graph_t* graph, uint32_t index,
                                const keel_graph_node_t* node) {
  return guard([&] { Graph::from(graph).update(index, read_struct(node, "the node")); });
}

keel_status_t keel_queue_replay(keel_queue_t* handle, keel_graph_t* graph, uint64_t* point) {
  return on_queue(handle, point, [&](Queue& queue) {
    Graph& replayed = Graph::from(graph);
    if (queue.is_capturing() && add_to_capture(queue, replayed)) return queue.last_point();
    return replayed.replay_on(queue);
  });
}

keel_status_t keel_queue_begin_capture(keel_queue_t* queue) {
  return guard([&] { Capture::begin(Queue::from(queue)); });
}

keel_status_t keel_queue_end_capture(keel_queue_t* queue, keel_graph_t** out) {
  return guard([&] {
    if (!out) return Capture::discard(Queue::from(queue));
    auto& result = cleared(out);
    result = hand_over(Capture::end(Queue::from(queue)));
  });
}

keel_status_t keel_queue_capture_info(keel_queue_t* handle, keel_capture_info_t* info) {
  return guard([&] {
    Queue& queue = Queue::from(handle);
    keel_capture_info_t result{};
    if (queue.is_capturing()) {
      if (const Capture::Locked capture{queue})
        result = {.is_capturing = 1, .node_count = capture->node_count()};
    }
    write_struct(info, result, "the capture info");
  });
}
