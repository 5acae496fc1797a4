# Where a work-item is in its launch, and how those of a workgroup wait for each other.

for (name, c_name, first, text) in (
    (:global_id, :get_global_id, 1, "The work-item's position in the launch, from 1"),
    (:local_id, :get_local_id, 1, "The work-item's position in its workgroup, from 1"),
    (:group_id, :get_group_id, 1, "The workgroup's position in the grid, from 1"),
    (:global_size, :get_global_size, 0, "The number of work-items in the launch"),
    (:local_size, :get_local_size, 0, "The number of work-items in a workgroup"),
    (:group_count, :get_num_groups, 0, "The number of workgroups"))
    @eval @inline $name(axis::Integer = 1) =
        opencl($(QuoteNode(c_name)), Int, (axis - 1) % UInt32) + $first
    @eval @doc $("    $name(axis = 1) -> Int\n\n$text, along the axis 1, 2 or 3.") $name
end

"""
    barrier()

Waits until every work-item of the workgroup is here. Each then sees what the others have written to
local and global memory.
"""
@inline barrier() = builtin(:barrier, Nothing)

"""
    memory_fence()

Makes the work-item's earlier writes visible on the whole device before its later ones.
"""
@inline memory_fence() = builtin(:fence, Nothing, :global)
