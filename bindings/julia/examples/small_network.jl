# Trains a network with one hidden layer to tell whether a point is inside a circle. It is written
# with broadcasts, reductions and products alone, so one function serves both kinds of array.

using Keel, Random

sigmoid(x) = 1 / (1 + exp(-x))

descend!(weights, gradient, rate::Float32) = weights .-= rate .* gradient

"Gives the network's answers after `steps` of gradient descent on the cross-entropy."
function train!((w1, b1, w2, b2), points, labels; steps::Int = 200, rate::Float32 = 2f0)
    local answers
    for _ in 1:steps
        hidden = tanh.(w1 * points .+ b1)
        answers = sigmoid.(w2 * hidden .+ b2)
        errors = (answers .- labels) ./ length(labels)
        hidden_errors = (w2' * errors) .* (1 .- hidden .^ 2)
        descend!(w2, errors * hidden', rate)
        descend!(b2, sum(errors; dims = 2), rate)
        descend!(w1, hidden_errors * points', rate)
        descend!(b1, sum(hidden_errors; dims = 2), rate)
    end
    return answers
end

rng = Xoshiro(1)
points = 2 .* rand(rng, Float32, 2, 256) .- 1
labels = sum(abs2, points; dims = 1) .< 0.6
weights = map(dims -> randn(rng, Float32, dims), ((8, 2), (8, 1), (1, 8), (1, 1)))
on_device = Array(train!(map(KeelArray, weights), KeelArray(points), KeelArray(labels)))
right = count((on_device .> 0.5) .== labels)

@assert isapprox(on_device, train!(map(copy, weights), points, labels); rtol = 0.01)
@assert right > 0.9 * length(labels)
println("the network gets ", right, " of ", length(labels), " points right")
