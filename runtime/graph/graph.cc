#include "runtime/graph/graph.h"

#include <algorithm>
#include <numeric>

#include "runtime/memory/device_memory.h"
#include "runtime/queue/enqueue.h"

namespace keel::runtime {

struct Graph::Recorded final : RefCounted, Work {
  // Enables the user's clean-up. Called only when the node can no longer be refused.
  void arm() const {
    if (cleanup) cleanup->arm(services.cleanup, services.user_data);
  }

  uint64_t revision = 0;
  Ref<Allocation> uploaded;  // The bytes of a copy from plain memory.
  keel_launch_services_t services{};
  Ref<Cleanup> cleanup;
};

struct Graph::Node {
  Ref<Recorded> work;
  std::vector<uint32_t> dependencies;
  // The length of the longest path that leads to it. Nodes of one level can run side by side.
  uint32_t level = 0;
};

// The nodes in order of level, and the vendor's graph. An update keeps it; a new node does not.
class Graph::Shape final : public Reaped<> {
 public:
  Shape(PhysicalDevice& physical, const std::vector<Node>& nodes)
      : Reaped(physical.reaper),
        order(nodes.size()),
        dependencies(nodes.size()),
        native(nullptr, physical.table.graph_destroy) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](uint32_t index) { return nodes[index].level; });
    std::vector<uint32_t> positions(nodes.size());
    for (uint32_t position = 0; position < order.size(); ++position) {
      positions[order[position]] = position;
      for (const uint32_t earlier : nodes[order[position]].dependencies) {
        dependencies[position].push_back(positions[earlier]);
      }
    }
  }

  std::vector<uint32_t> order;
  std::vector<std::vector<uint32_t>> dependencies;  // By position in `order`, and as positions.
  Owned<keel_driver_graph_t> native;
};

class Graph::Snapshot final : public RefCounted {
 public:
  Snapshot(Ref<Shape> graph_shape, const std::vector<Node>& graph,
           std::vector<Ref<Allocation>> kept, uint64_t revision)
      : shape(std::move(graph_shape)), revision_(revision), kept_(std::move(kept)) {
    work_.reserve(graph.size());
    copies_.reserve(graph.size());
    nodes_.reserve(graph.size());
    uint32_t last_level = UINT32_MAX;
    for (size_t position = 0; position < graph.size(); ++position) {
      const Node& node = graph[shape->order[position]];
      const std::vector<uint32_t>& dependencies = shape->dependencies[position];
      keel_driver_command_t& command = copies_.emplace_back(work_.emplace_back(node.work)->command);
      command.independent = node.level == last_level;
      nodes_.push_back({&command, node.work->revision, dependencies.data(),
                        static_cast<uint32_t>(dependencies.size()), command.independent});
      if (command.type == KEEL_DRIVER_NOTHING) continue;
      last_level = node.level;
      commands.push_back(&command);
      works.push_back(node.work.get());
      has_checked_launch |= node.work->checked.has_value();
      std::ranges::copy(node.work->growable_uses, std::back_inserter(growable_uses_));
    }
  }

  // What one replay must hold. Refuses it if a copy or a fill would touch uncommitted bytes.
  Ref<RefCounted> hold_for_replay() {
    if (growable_uses_.empty()) return Ref(this);
    const auto held = make_ref<WithLeases>();
    held->snapshot = Ref(this);
    for (const GrowableUse& use : growable_uses_) held->leases.push_back(use.lease());
    return held;
  }

  keel_driver_replay_t replay() const {
    return {shape->native.get(), nodes_.data(), static_cast<uint32_t>(nodes_.size()), revision_};
  }

  const Ref<Shape> shape;
  std::vector<const keel_driver_command_t*> commands;  // Without the empty ones.
  std::vector<const Work*> works;                      // Likewise.
  bool has_checked_launch = false;

 private:
  struct WithLeases final : RefCounted {
    Ref<Snapshot> snapshot;
    std::vector<Growable::Lease> leases;
  };

  const uint64_t revision_;
  const std::vector<Ref<Allocation>> kept_;
  std::vector<Ref<Recorded>> work_;
  std::vector<keel_driver_command_t> copies_;
  std::vector<keel_driver_node_t> nodes_;
  std::vector<GrowableUse> growable_uses_;
};

Graph::Graph(Device& device) : physical_(device.open()), device_(&device) {}

Graph::~Graph() = default;

void Graph::refuse_memory() const {
  fail(KEEL_ERROR_UNSUPPORTED, "a graph can only use memory that ", physical_.id,
       " reaches directly, or upload at most ", base::byte_count(QueueMemory::kSmallCopyBytes),
       " of plain memory. Use one of its pinned buffers, or enqueue this outside the graph.");
}

void Graph::record(const Launch& launch, Recorded& work) const {
  work.services = launch.services().value_or(keel_launch_services_t{});
  if (work.services.cleanup) work.cleanup = make_ref<Cleanup>(device_->instance);
  launch.record(work);
}

void Graph::record(const Copy& copy, Recorded& work) const {
  if (!copy.needs_the_host()) return copy.record(work);
  if (copy.source.allocation || !copy.target.is_reached ||
      copy.bytes() > QueueMemory::kSmallCopyBytes)
    refuse_memory();
  work.uploaded = DeviceMemory::of(physical_).allocate_bounce_buffer(copy.bytes());
  copy_box(copy.source.host_box(), {work.uploaded->host, tight_pitch(copy.extent)}, copy.extent,
           Reader::kDevice);
  copy.use_memory(work);
  work.command =
      copy_command(tight_region(work.uploaded->memory, work.uploaded->offset, copy.extent),
                   copy.target.region(), copy.extent);
}

void Graph::record(const Fill& fill, Recorded& work) const {
  if (fill.needs_the_host()) refuse_memory();
  fill.record(work);
}

Ref<Graph::Recorded> Graph::record(const keel_graph_node_t& desc) const {
  const int given = !!desc.launch + !!desc.copy + !!desc.fill;
  if (given != 1) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "a node is one launch, copy or fill, but ", given,
         " are given");
  }
  auto work = make_ref<Recorded>();
  if (desc.launch) record(check_command(desc.launch, physical_), *work);
  if (desc.copy) record(check_command(desc.copy, physical_), *work);
  if (desc.fill) record(check_command(desc.fill, physical_), *work);
  work->take_references();
  return work;
}

uint32_t Graph::add(const keel_graph_node_t& desc) {
  Node node{record(desc)};
  if (desc.dependency_count > 0) required(desc.dependencies, "the array of dependencies");
  const std::lock_guard lock(mutex_);
  for (const uint32_t earlier : std::span(desc.dependencies, desc.dependency_count)) {
    check_index(earlier, nodes_.size(), "earlier node");
    node.level = std::max(node.level, nodes_[earlier].level + 1);
    node.dependencies.push_back(earlier);
  }
  std::ranges::sort(node.dependencies);
  node.dependencies.erase(std::ranges::unique(node.dependencies).begin(), node.dependencies.end());
  node.work->revision = ++revision_;
  nodes_.emplace_back(std::move(node)).work->arm();
  snapshot_ = {};
  shape_ = {};
  return nodes_.size() - 1;
}

void Graph::update(uint32_t index, const keel_graph_node_t& desc) {
  if (desc.dependency_count > 0) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "an update cannot change a node's dependencies: give none");
  }
  Ref<Recorded> work = record(desc);
  const std::lock_guard lock(mutex_);
  check_index(index, nodes_.size(), "node");
  work->revision = ++revision_;
  work->arm();
  nodes_[index].work = std::move(work);
  snapshot_ = {};
}

std::optional<uint32_t> Graph::append(Graph& other, std::optional<uint32_t> after) {
  other.check_device(physical_);
  std::unique_lock other_lock(other.mutex_);
  std::vector<Node> added = other.nodes_;
  const std::vector<Ref<Allocation>> kept = other.kept_;
  const uint64_t other_revision = other.revision_;
  other_lock.unlock();
  if (added.empty()) return after;
  keep(kept);

  std::vector<bool> is_awaited(added.size());
  for (const Node& node : added) {
    for (const uint32_t earlier : node.dependencies) is_awaited[earlier] = true;
  }
  for (uint32_t index = 0; index + 1 < added.size(); ++index) {
    if (is_awaited[index]) continue;
    added.back().dependencies.push_back(index);
    added.back().level = std::max(added.back().level, added[index].level + 1);
  }

  const std::lock_guard lock(mutex_);
  for (Node& node : added) {
    for (uint32_t& earlier : node.dependencies) earlier += nodes_.size();
    if (after && node.dependencies.empty()) node.dependencies.push_back(*after);
    if (after) node.level += nodes_[*after].level + 1;
  }
  nodes_.insert(nodes_.end(), std::move_iterator(added.begin()), std::move_iterator(added.end()));
  // The nodes keep their revisions, which an update must not give out again.
  revision_ = std::max(revision_, other_revision) + 1;
  snapshot_ = {};
  shape_ = {};
  return nodes_.size() - 1;
}

void Graph::keep(std::span<const Ref<Allocation>> allocations) {
  const std::lock_guard lock(mutex_);
  kept_.insert(kept_.end(), allocations.begin(), allocations.end());
  snapshot_ = {};
}

Ref<Graph::Snapshot> Graph::snapshot() {
  const std::lock_guard lock(mutex_);
  if (snapshot_) return snapshot_;
  if (!shape_) shape_ = make_ref<Shape>(physical_, nodes_);
  auto snapshot = make_ref<Snapshot>(shape_, nodes_, kept_, revision_);
  if (physical_.has(KEEL_DRIVER_GRAPHS) && !shape_->native && !snapshot->commands.empty() &&
      !snapshot->has_checked_launch) {
    const Ref<RefCounted> held = snapshot->hold_for_replay();  // The vendor looks at the memory.
    const keel_driver_replay_t nodes = snapshot->replay();
    keel_driver_graph_t* created = nullptr;
    physical_.check_usable();
    physical_.check(physical_.table.graph_create(physical_.native, &nodes, &created));
    shape_->native.reset(created);
  }
  return snapshot_ = snapshot;
}

void Graph::check_device(const PhysicalDevice& of_queue) const {
  if (&physical_ != &of_queue) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the graph is for ", physical_.id, ", and the queue is on ",
         of_queue.id);
  }
}

uint64_t Graph::replay_on(Queue& queue) {
  check_device(queue.physical);
  const Ref<Snapshot> current = snapshot();
  const Ref<RefCounted> held = current->hold_for_replay();
  if (current->has_checked_launch) return enqueue_copies_of(queue, current->works, *held);
  return queue.enqueue([&](Operation& operation) {
    if (current->commands.empty()) return;
    operation.hold(*held);
    operation.command = {.type = KEEL_DRIVER_REPLAY, .replay = current->replay()};
    operation.heavy = true;
    if (!operation.command.replay.graph) operation.nodes = current->commands;
  });
}

}  // namespace keel::runtime
