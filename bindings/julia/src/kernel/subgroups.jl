# Subgroups: the work-items that a device runs together, such as a warp or a wavefront. All lanes of
# a subgroup must call an operation together.

"The number of lanes in a full subgroup. A workgroup's last subgroup may have fewer."
@inline subgroup_size() = opencl(:get_max_sub_group_size, Int)

"The number of subgroups in the workgroup."
@inline subgroup_count() = opencl(:get_num_sub_groups, Int)

"The subgroup's position in its workgroup, from 1."
@inline subgroup_id() = opencl(:get_sub_group_id, Int) + 1

"The work-item's position in its subgroup, from 1."
@inline subgroup_lane() = opencl(:get_sub_group_local_id, Int) + 1

@inline last_lane() = opencl(:get_sub_group_size, Int)

"As `barrier`, for the lanes of a subgroup."
@inline subgroup_barrier() = builtin(:subgroup_barrier, Nothing)

"Whether `test` is true in any lane."
@inline subgroup_any(test::Bool) = builtin(:vote, Bool, :sub_group_any, test)

"Whether `test` is true in every lane."
@inline subgroup_all(test::Bool) = builtin(:vote, Bool, :sub_group_all, test)

"A `UInt128` with a bit for each lane in which `test` is true. The lowest is that of lane 1."
@inline subgroup_ballot(test::Bool) = builtin(:ballot, UInt128, test)

"""
    subgroup_shuffle(x, lane)

The `x` of another lane, or this lane's own if there is no such lane. `x` is of any bits type.
"""
@inline function subgroup_shuffle(x::T, lane::Integer) where {T}
    source = ifelse((1 <= lane) & (lane <= last_lane()), lane % Int, subgroup_lane())
    return builtin(:shuffle, T, x, (source - 1) % UInt32)
end

"As `subgroup_shuffle`, from the lane that is `distance` lower."
@inline subgroup_shuffle_up(x, distance::Integer) =
    subgroup_shuffle(x, subgroup_lane() - distance % Int)

"As `subgroup_shuffle`, from the lane that is `distance` higher."
@inline subgroup_shuffle_down(x, distance::Integer) =
    subgroup_shuffle(x, subgroup_lane() + distance % Int)

"As `subgroup_shuffle`, from the lane whose position, counted from 0, differs in the bits of `mask`."
@inline subgroup_shuffle_xor(x, mask::Integer) =
    subgroup_shuffle(x, xor(subgroup_lane() - 1, mask % Int) + 1)

"Combines the `x` of the lanes up to this one, in their order, with the associative `op`."
@inline function subgroup_scan(op::F, x::T) where {F,T}
    distance = 1
    while distance < subgroup_size()
        earlier = subgroup_shuffle_up(x, distance)
        subgroup_lane() > distance && (x = convert(T, op(earlier, x))::T)
        distance *= 2
    end
    return x
end

"As `subgroup_scan`, but gives every lane the result of the whole subgroup."
@inline subgroup_reduce(op::F, x) where {F} = subgroup_shuffle(subgroup_scan(op, x), last_lane())
