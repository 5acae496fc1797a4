# Writing a flow graph as C's loops and conditions, since Vulkan has no `goto`.
#
# A loop is a strongly connected component of the graph, and its body is what is left without the
# edges to its header. So any graph will do. A block is written as soon as all the edges to it have
# been, in the innermost `if` that has them all. Where control could also be on its way elsewhere,
# the block is guarded by a test of the variable `next`, which an edge sets to its target. Vendors'
# compilers turn most of those tests back into jumps.

# lavapipe miscompiles deeply nested conditions. Beyond this depth, an `if` takes in only parts that
# are at most half its own size. So a long chain of `elseif` goes on at this depth, with guards.
const FREE_NESTING = 12

struct Writer
    blocks::Vector{Block}
    successors::Vector{Vector{Int}}
    scopes::Scopes
    output::Vector{Union{String,Int}}  # A number stands for `next = number;`.
    tested::BitSet  # The targets for which `next` must be set.
end

"The whole graph, or the body of a loop."
struct Region
    header::Int  # -1 for the whole graph.
    components::Vector{Vector{Int}}  # In an order in which edges go only forwards.
    component_of::Dict{Int,Int}
    edge_counts::Vector{Int}  # Of the edges that enter each component.
    sizes::Vector{Int}  # Of each component, with those that can be reached only through it.
    exits::Vector{Int}  # The target of each edge that has left the region.
end

# Kosaraju's algorithm.
function Region(writer::Writer, members::Vector{Int}, header::Int, entries::Vector{Int})
    position = Dict{Int,Int}(block => i for (i, block) in enumerate(members))
    forward, backward = [Int[] for _ in members], [Int[] for _ in members]
    for (i, block) in enumerate(members), target in writer.successors[block]
        target != header && haskey(position, target) || continue
        push!(forward[i], position[target])
        push!(backward[position[target]], i)
    end
    components, component_of, taken = Vector{Int}[], Dict{Int,Int}(), BitSet()
    for i in reverse_postorder(forward, Int[position[entry] for entry in entries])
        i in taken && continue
        push!(components, members[sort!(reverse_postorder(backward, [i], taken))])
        foreach(block -> component_of[block] = length(components), last(components))
    end
    sources = [Int[] for _ in components]  # The component that each edge comes from, or 0.
    foreach(entry -> push!(sources[component_of[entry]], 0), entries)
    for (i, block) in enumerate(members), j in forward[i]
        from, to = component_of[block], component_of[members[j]]
        from == to || push!(sources[to], from)
    end
    return Region(header, components, component_of, length.(sources),
                  dominated_sizes(length.(components), sources), Int[])
end

function dominated_sizes(sizes::Vector{Int}, sources::Vector{Vector{Int}})
    dominator = zeros(Int, length(sizes))
    for (number, list) in enumerate(sources)
        dominator[number] = reduce(list) do a::Int, b::Int
            while a != b
                a > b ? (a = dominator[a]) : (b = dominator[b])
            end
            a
        end
    end
    for number in length(sizes):-1:1
        dominator[number] == 0 || (sizes[dominator[number]] += sizes[number])
    end
    return sizes
end

stays_in(region::Region, target::Int) =
    target != region.header && haskey(region.component_of, target)

write!(writer::Writer, text::String) = (push!(writer.output, text); nothing)

function write!(writer::Writer, lines::Vector{Line})
    for (; variable, text) in lines
        type = variable in writer.scopes.temporaries ? writer.scopes.types[variable] * ' ' : ""
        write!(writer, variable == 0 ? "$text;" : "$type$(variable_name(variable)) = $text;")
    end
end

function next_is!(writer::Writer, targets::Vector{Int}, others::Vector{Int})
    union!(writer.tested, targets, others)
    return join(String["next == $target" for target in unique(targets)], " || ")
end

"Writes a region, and gives the target of each edge that leaves it."
function write_region!(writer::Writer, members::Vector{Int}, header::Int, entries::Vector{Int},
                       depth::Int)
    region = Region(writer, members, header, entries)
    write_ready!(writer, region, copy(entries), min(depth, FREE_NESTING), 0)
    return region.exits
end

# `pending` has the target of each edge by which control can get here. This writes the components
# whose edges are all among them, and gives the edges that are pending after that. `owner` is the
# component that has opened the enclosing `if`.
function write_ready!(writer::Writer, region::Region, pending::Vector{Int}, depth::Int, owner::Int)
    largest = depth <= FREE_NESTING ? typemax(Int) : region.sizes[owner] ÷ 2
    while true
        numbers = Int[region.component_of[target] for target in pending]
        ready = filter(numbers) do number::Int  # The end of the graph stays pending to the last.
            count(==(number), numbers) == region.edge_counts[number] &&
                region.sizes[number] <= largest &&
                !isempty(writer.successors[region.components[number][1]])
        end
        isempty(ready) && break
        number = minimum(ready)
        entries, pending = unique(pending[numbers .== number]), pending[numbers .!= number]
        if isempty(pending)
            pending = write_component!(writer, region, number, entries, depth)
        else
            write!(writer, "if ($(next_is!(writer, entries, pending))) {")
            inner = write_component!(writer, region, number, entries, depth + 1)
            append!(pending, write_ready!(writer, region, inner, depth + 1, number))
            write!(writer, "}")
        end
    end
    return pending
end

function write_component!(writer::Writer, region::Region, number::Int, entries::Vector{Int},
                          depth::Int)::Vector{Int}
    members = region.components[number]
    first = members[1]
    if length(members) > 1 || first != region.header && first in writer.successors[first]
        return write_loop!(writer, region, members, entries, depth)
    end
    (; lines, condition, edges) = writer.blocks[first]
    write!(writer, lines)
    length(edges) == 1 && return write_edge!(writer, region, edges[1])
    for (side, test) in ((1, condition), (2, "!($condition)"))
        stays_in(region, edges[side].target) && continue
        write!(writer, "if ($test) {")  # This side does not come back, so the other needs no `else`.
        write_edge!(writer, region, edges[side])
        write!(writer, "}")
        return write_edge!(writer, region, edges[3-side])
    end
    pending = Int[]
    for (opening, edge) in (("if ($condition) {", edges[1]), ("} else {", edges[2]))
        write!(writer, opening)
        inner = write_edge!(writer, region, edge)
        append!(pending, write_ready!(writer, region, inner, depth + 1, number))
    end
    write!(writer, "}")
    return pending
end

function write_edge!(writer::Writer, region::Region, edge::Edge)::Vector{Int}
    write!(writer, edge.lines)
    push!(writer.output, edge.target)
    stays_in(region, edge.target) && return [edge.target]
    edge.target == region.header || push!(region.exits, edge.target)
    write!(writer, edge.target == region.header ? "continue;" : "break;")
    return Int[]
end

function write_loop!(writer::Writer, region::Region, members::Vector{Int}, entries::Vector{Int},
                     depth::Int)
    write!(writer, "for (;;) {")
    header, start = minimum(entries), length(writer.output)
    exits = write_region!(writer, members, header, entries, depth)
    splice!(writer.output, start+1:start, declare!(writer.scopes, members, [header]))
    write!(writer, "}")
    pending = filter(target -> stays_in(region, target), exits)
    again = filter(==(region.header), exits)
    onward = filter(target -> target != region.header && !stays_in(region, target), exits)
    append!(region.exits, onward)
    for (targets, others, jump) in ((again, [pending; onward], "continue;"),
                                    (onward, pending, "break;"))
        isempty(targets) && continue
        write!(writer, isempty(others) ? jump : "if ($(next_is!(writer, targets, others))) $jump")
    end
    return pending
end

"The C for the blocks that the entries lead to. `next` must hold one of the entries before it."
function structured_lines(blocks::Vector{Block}, entries::Vector{Int}, scopes::Scopes)
    writer = Writer(blocks, successors_of(blocks), scopes, [], BitSet())
    members = reverse_postorder(writer.successors, entries)
    write_region!(writer, members, -1, entries, 0)
    lines = declare!(scopes, members, entries[2:end])
    for item in writer.output
        item isa Int && !(item in writer.tested) && continue
        line = item isa Int ? "next = $item;" : item
        line == "}" && last(lines) == "} else {" && pop!(lines)
        push!(lines, line)
    end
    return lines
end
