# A drop falls into a pond: the shallow-water equations on a periodic grid, by the Lax-Friedrichs
# method. Each cell is a struct, and the kernel is a thin wrapper round a function of one cell.

using Keel

struct Cell
    depth::Float32
    flow::NTuple{2,Float32}  # The depth times the velocity.
end

Base.:+(a::Cell, b::Cell) = Cell(a.depth + b.depth, a.flow .+ b.flow)
Base.:*(scale::Real, a::Cell) = Cell(scale * a.depth, scale .* a.flow)

const GRAVITY = 9.81f0

function flux(cell::Cell, axis::Int)
    pressure = GRAVITY * cell.depth^2 / 2
    carried = cell.flow[axis] / cell.depth .* cell.flow
    return Cell(cell.flow[axis], carried .+ (axis == 1 ? (pressure, 0f0) : (0f0, pressure)))
end

function next_cell(pond, at::CartesianIndex{2}, dt::Float32)
    total = Cell(0, (0, 0))
    for axis in 1:2, side in (-1, 1)
        beside = Tuple(at) .+ side .* (axis == 1, axis == 2)
        neighbour = pond[mod1.(beside, size(pond))...]
        total += 0.25f0 * neighbour + (-side * dt / 2) * flux(neighbour, axis)
    end
    return total
end

function step_kernel!(next, pond, dt::Float32)
    at = CartesianIndex(global_id(1), global_id(2))
    at in CartesianIndices(pond) && (next[at] = next_cell(pond, at, dt))
end

step!(next::Array, pond, dt) = map!(at -> next_cell(pond, at, dt), next, CartesianIndices(pond))
step!(next::KeelArray, pond, dt) =
    @keel grid = cld.(size(pond), 8) workgroup = (8, 8) step_kernel!(next, pond, dt)

function simulate(pond; steps::Int = 50, dt::Float32 = 0.05f0)
    next = similar(pond)
    for _ in 1:steps
        step!(next, pond, dt)
        pond, next = next, pond
    end
    return pond
end

pond = [Cell(1 + exp(-((x - 30)^2 + (y - 20)^2) / 20), (0, 0)) for x in 1:60, y in 1:45]
on_device = Array(simulate(KeelArray(pond)))
volume(cells) = sum(cell -> cell.depth, cells)

@assert reinterpret(Float32, on_device) ≈ reinterpret(Float32, simulate(copy(pond)))
@assert volume(on_device) ≈ volume(pond)
println("the pond is now from ", join(extrema(cell -> cell.depth, on_device), " to "), " deep")
