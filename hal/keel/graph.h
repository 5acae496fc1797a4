// A graph records operations and their dependencies once, to be replayed many times. Nodes that do
// not depend on each other may run side by side.
#ifndef KEEL_GRAPH_H_
#define KEEL_GRAPH_H_

#include "keel/queue.h"

typedef struct keel_graph_t keel_graph_t;

// Set one of the three operations. A copy must be between buffers that the graph's device reaches
// directly, which rules out plain host memory and other drivers.
typedef struct keel_graph_node_t {
  uint32_t struct_size;
  uint32_t dependency_count;
  const uint32_t* dependencies;  // Earlier nodes.
  const keel_launch_t* launch;
  const keel_copy_t* copy;
  const keel_fill_t* fill;
} keel_graph_node_t;

// Makes an empty graph, for the queues of one device.
KEEL_API keel_status_t keel_graph_create(keel_device_t* device, keel_graph_t** out);
KEEL_API void keel_graph_retain(keel_graph_t* graph);
KEEL_API void keel_graph_release(keel_graph_t* graph);

// Adds a node. Nodes are numbered from 0, and hold their buffers and kernels. `index` may be NULL.
KEEL_API keel_status_t keel_graph_add(keel_graph_t* graph, const keel_graph_node_t* node,
                                      uint32_t* index);

// Replaces a node's operation for later replays. Its dependencies stay, and `node` must give none.
KEEL_API keel_status_t keel_graph_update(keel_graph_t* graph, uint32_t index,
                                         const keel_graph_node_t* node);

// Enqueues the graph as it is now, as one operation. The first replay after keel_graph_add may
// block while the vendor builds its own graph.
KEEL_API keel_status_t keel_queue_replay(keel_queue_t* queue, keel_graph_t* graph, uint64_t* point);

#endif  // KEEL_GRAPH_H_
