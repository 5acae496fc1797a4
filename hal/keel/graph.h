// A graph records operations and their dependencies once, to be replayed many times. Nodes that do
// not depend on each other may run side by side.
#ifndef KEEL_GRAPH_H_
#define KEEL_GRAPH_H_

#include "keel/queue.h"

typedef struct keel_graph_t keel_graph_t;

// Set one of the three operations. A copy must be between buffers that the graph's device reaches
// directly, which rules out other drivers. It may also be from up to 64 KiB of plain host memory,
// which is read once, when the node is given. A launch's services are cleaned up when its node has
// gone and no replay uses it.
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
// block while the vendor builds its own graph. A graph that has services or indirect grids takes
// one point for each node, so that a failure skips the later ones. This gives the last.
KEEL_API keel_status_t keel_queue_replay(keel_queue_t* queue, keel_graph_t* graph, uint64_t* point);

// Until keel_queue_end_capture, what any thread enqueues on the queue does not run, but is recorded
// as a graph. Work that was enqueued before still runs. A call that is refused records nothing, and
// the capture goes on. Releasing the queue discards it.
//
// Each launch, copy or fill that keel_graph_add would take becomes the next node, which depends on
// the one before. A replay adds all the nodes that its graph has now, in their order. A wait for a
// point that is already reached, or for an earlier point of this queue, adds none. None of these
// has a point of its own: each gives the queue's last point from before the capture.
//
// KEEL_ERROR_UNSUPPORTED is the answer to any other wait, and to signals, host functions,
// timestamps, keel_queue_read, keel_queue_write, keel_queue_finish, and native streams and events.
//
// Memory from keel_queue_allocate keeps its address for as long as the graph lives, even if its
// buffer is released. All replays share it, so they must not overlap. Once a buffer of device
// memory is released, a later allocation of the same capture may get its memory. So such a buffer
// holds only what the graph writes to it: allocate a graph's inputs outside the capture.
KEEL_API keel_status_t keel_queue_begin_capture(keel_queue_t* queue);

// Ends the capture, also if it fails, and gives the graph. If `out` is NULL, it discards the graph.
KEEL_API keel_status_t keel_queue_end_capture(keel_queue_t* queue, keel_graph_t** out);

typedef struct keel_capture_info_t {
  uint32_t struct_size;
  uint32_t is_capturing;
  uint32_t node_count;  // So far, which is also the number of the next node.
  uint32_t reserved;
} keel_capture_info_t;

// Tells whether the queue is capturing. If it is, and has failed, this gives that failure.
KEEL_API keel_status_t keel_queue_capture_info(keel_queue_t* queue, keel_capture_info_t* info);

#endif  // KEEL_GRAPH_H_
