# Applies the quantum Fourier transform to a vector of complex amplitudes, one gate at a time.

using Keel

"The matrix [a b; c d] on the qubit `target`, where all the qubits in the mask `controls` are 1."
struct Gate
    a::ComplexF32
    b::ComplexF32
    c::ComplexF32
    d::ComplexF32
    target::Int
    controls::Int
end

hadamard(target::Int) = Gate(√0.5, √0.5, √0.5, -√0.5, target, 0)
phase(angle::Real, target::Int, control::Int) = Gate(1, 0, 0, cis(angle), target, 1 << control)

# A gate mixes pairs of amplitudes, whose positions differ in the target's bit.
function apply_to_pair!(state, gate::Gate, pair::Int)
    bit = 1 << gate.target
    low = (pair & -bit) << 1 | pair & (bit - 1)
    low & gate.controls == gate.controls || return
    x, y = state[low+1], state[low+bit+1]
    state[low+1], state[low+bit+1] = gate.a * x + gate.b * y, gate.c * x + gate.d * y
end

gate_kernel!(state, gate::Gate) = apply_to_pair!(state, gate, global_id() - 1)

apply!(state::Array, gate::Gate) =
    foreach(pair -> apply_to_pair!(state, gate, pair), 0:length(state)÷2-1)
apply!(state::KeelArray, gate::Gate) =
    @keel grid = length(state) ÷ 128 workgroup = 64 gate_kernel!(state, gate)

function fourier!(state, qubits::Int)
    for target in qubits-1:-1:0
        apply!(state, hadamard(target))
        for control in 0:target-1
            apply!(state, phase(π / 2^(target - control), target, control))
        end
    end
    return state
end

qubits = 12
start = ComplexF32[(i % 8 == 0) / sqrt(2^qubits / 8) for i in 0:2^qubits-1]  # It has a period of 8.
on_device = Array(fourier!(KeelArray(start), qubits))

@assert on_device ≈ fourier!(copy(start), qubits)
@assert count(amplitude -> abs2(amplitude) > 0.1, on_device) == 8
println("the transform has 8 peaks, each of probability ", maximum(abs2, on_device))
