# Where each variable is declared.
#
# A vendor's compiler cannot tell which of the guards in structure.jl go together. So it would keep
# a variable that is declared outside a loop in a register all through that loop. Each is therefore
# declared in the innermost loop that has all its uses, unless it does go from round to round.

struct Scopes
    types::Vector{String}
    mentioned::Vector{BitSet}  # The variables of each block.
    blocks_of::Vector{Vector{Int}}  # And the reverse.
    live::Vector{BitSet}  # Those whose values are needed at the start of each block.
    temporaries::BitSet  # Assigned once, and used only in that block. Declared by that line.
    declared::BitSet
end

function Scopes(blocks::Vector{Block}, types::Vector{String}, parameters::Vector{Parameter})
    mentioned, live = [BitSet() for _ in blocks], [BitSet() for _ in blocks]
    assignments, temporaries = zeros(Int, length(types)), BitSet()
    for (number, block) in enumerate(blocks)
        union!(mentioned[number], variables_in(block.condition))
        for lines in line_lists(block), line in lines
            union!(mentioned[number], variables_in(line.text))
            line.variable == 0 && continue
            assignments[line.variable] += 1
            lines === block.lines && !(line.variable in mentioned[number]) &&
                push!(temporaries, line.variable)
            push!(mentioned[number], line.variable)
        end
    end
    blocks_of = [Int[] for _ in types]
    for (number, variables) in enumerate(mentioned), variable in variables
        push!(blocks_of[variable], number)
    end
    filter!(variable -> assignments[variable] == length(blocks_of[variable]) == 1, temporaries)
    find_live!(live, blocks)
    declared = union(temporaries, Int[parameter.variable for parameter in parameters])
    return Scopes(types, mentioned, blocks_of, live, temporaries, declared)
end

function live_before!(live::BitSet, lines::Vector{Line})
    for line in Iterators.reverse(lines)
        union!(delete!(live, line.variable), variables_in(line.text))
    end
    return live
end

function find_live!(live::Vector{BitSet}, blocks::Vector{Block})
    order, changed = reverse!(reverse_postorder(successors_of(blocks), [1])), true
    while changed
        changed = false
        for number in order
            block = blocks[number]
            needed = BitSet(variables_in(block.condition))
            for edge in block.edges
                after = edge.target == STOP ? BitSet() : copy(live[edge.target])
                union!(needed, live_before!(after, edge.lines))
            end
            changed |= live_before!(needed, block.lines) != live[number]
            live[number] = needed
        end
    end
end

"Declares the variables that only `members` mention, but for those that are live at `restarts`."
function declare!(scopes::Scopes, members::Vector{Int}, restarts::Vector{Int})
    inside, own = BitSet(members), BitSet()
    foreach(number -> union!(own, scopes.mentioned[number]), members)
    foreach(number -> setdiff!(own, scopes.live[number]), restarts)
    filter!(variable -> issubset(scopes.blocks_of[variable], inside), setdiff!(own, scopes.declared))
    union!(scopes.declared, own)
    lines, open = String[], Dict{String,Int}()  # The line that each type can still be added to.
    for variable in own
        type, start = scopes.types[variable], "$(variable_name(variable)) = 0"
        at = get(open, type, 0)
        if at == 0 || endswith(type, '*') || length(lines[at]) > 80
            open[type] = length(push!(lines, "$type $start;"))
        else
            lines[at] = "$(chop(lines[at])), $start;"
        end
    end
    return lines
end
