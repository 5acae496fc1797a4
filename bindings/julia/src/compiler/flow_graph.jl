# The kernel as a flow graph of lines of C. Variables are called v1, v2 and so on, and the variables
# that a line uses are found by reading its text.

"`v<variable> = text;`, or just the statement `text;` if `variable` is 0."
struct Line
    variable::Int
    text::String
    has_effects::Bool
end

effect(text::String) = Line(0, text, true)

# The target of an edge that leaves the kernel's body, as it does after a throw.
const STOP = 0

"""
The `lines` run only if the edge is taken. `sync` says which work-items wait for each other on it:
those of the `:workgroup` at a barrier, those of the `:subgroup` at a subgroup operation, or `:none`.
"""
mutable struct Edge
    target::Int
    const lines::Vector{Line}
    sync::Symbol
end

Edge(target::Int = STOP) = Edge(target, Line[], :none)

"Ends in one edge, or in two, of which the first is taken if the `condition` holds."
mutable struct Block
    const lines::Vector{Line}
    condition::String
    edges::Vector{Edge}
end

Block() = Block(Line[], "", Edge[])

"The nodes that the `roots` lead to, each before its successors unless it closes a loop."
function reverse_postorder(successors::Vector{Vector{Int}}, roots::Vector{Int},
                           seen::BitSet = BitSet())
    order, stack = Int[], Tuple{Int,Int}[]
    for root in Iterators.reverse(roots)
        root in seen || (push!(seen, root); push!(stack, (root, length(successors[root]))))
        while !isempty(stack)
            node, left = pop!(stack)
            left == 0 && (push!(order, node); continue)
            push!(stack, (node, left - 1))
            next = successors[node][left]
            next < 1 || next in seen ||
                (push!(seen, next); push!(stack, (next, length(successors[next]))))
        end
    end
    return reverse!(order)
end

successors_of(blocks::Vector{Block}) =
    Vector{Int}[Int[edge.target for edge in block.edges] for block in blocks]

"Empties the blocks that cannot be reached."
function drop_unreachable!(blocks::Vector{Block})
    reached = BitSet(reverse_postorder(successors_of(blocks), [1]))
    for number in eachindex(blocks)
        number in reached || (blocks[number] = Block())
    end
end

# The few lines before a throw go on the edge that leads to them. They are then written inside the
# check's `if`, and not after every loop that encloses it.
function shorten_throws!(blocks::Vector{Block})
    for number in Iterators.reverse(reverse_postorder(successors_of(blocks), [1]))
        for edge in blocks[number].edges
            edge.target != STOP && edge.sync === :none || continue
            next = blocks[edge.target]
            length(next.edges) == 1 && next.edges[1].target == STOP || continue
            append!(append!(edge.lines, next.lines), next.edges[1].lines)
            edge.target = STOP
        end
    end
    drop_unreachable!(blocks)
end

function variables_in(text::String)
    found, bytes = Int[], codeunits(text)
    is_digit(at) = at <= length(bytes) && isdigit(Char(bytes[at]))
    for start in eachindex(bytes)
        bytes[start] == UInt8('v') && is_digit(start + 1) || continue
        start > 1 && isletter(Char(bytes[start-1])) && continue
        number, at = 0, start + 1
        while is_digit(at)
            number, at = 10number + (bytes[at] - UInt8('0')), at + 1
        end
        push!(found, number)
    end
    return found
end

line_lists(block::Block) = pushfirst!(Vector{Line}[edge.lines for edge in block.edges], block.lines)

"Drops the lines whose results nothing needs, and gives the variables that are left."
function drop_unused!(blocks::Vector{Block}, count::Int)
    inputs, wanted, used = [Int[] for _ in 1:count], Int[], BitSet()
    for block in blocks
        append!(wanted, variables_in(block.condition))
        for lines in line_lists(block), line in lines
            append!(line.has_effects ? wanted : inputs[line.variable], variables_in(line.text))
        end
    end
    while !isempty(wanted)
        variable = pop!(wanted)
        variable in used || (push!(used, variable); append!(wanted, inputs[variable]))
    end
    for block in blocks, lines in line_lists(block)
        filter!(line -> line.has_effects || line.variable in used, lines)
        map!(line -> line.variable in used ? line : effect(line.text), lines, lines)
    end
    return used
end
