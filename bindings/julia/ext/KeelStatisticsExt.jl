"`mean`, `var` and `std` as reductions on the device. Statistics' own methods read single elements."
module KeelStatisticsExt

using Keel: KeelArray, OnDevice
import Statistics

"How many elements go into each result."
reduced_count(array::OnDevice, dims) =
    dims isa Colon ? length(array) : prod(axis -> size(array, axis), unique(dims); init = 1)

function Statistics._mean(f, array::OnDevice, dims = :)
    dims isa Colon && isempty(array) && return Statistics.mean(f, eltype(array)[])
    # Each element is divided by 1, so that integers are added as floats and cannot overflow.
    return sum(x -> f(x) / 1, array; dims) / reduced_count(array, dims)
end

variance(array::OnDevice, mean, corrected::Bool, dims) =
    sum(abs2, array .- mean; dims) / max(reduced_count(array, dims) - corrected, 0)

Statistics._varm(array::OnDevice, mean, corrected::Bool, dims) =
    variance(array, mean, corrected, dims)
Statistics._varm(array::OnDevice, mean, corrected::Bool, ::Colon) =
    variance(array, mean, corrected, :)
Statistics.sqrt!(array::KeelArray) = array .= sqrt.(array)

end
