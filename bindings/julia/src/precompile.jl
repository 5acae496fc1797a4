# Compiles ahead what a first broadcast needs. No device may be opened here.

if Base.generating_output()
    for T in (Int64, Float32)
        x, code = one(T), Code([], [])
        lazy = Broadcast.broadcasted
        tree = lazy(+, lazy(max, lazy(sin, x), π), lazy(<, lazy(mod, x, 2), 1:2))
        formula = Formula(tree, [2, 2])
        needs_coordinates(formula) && coordinates!(code, "i", ALL_AXES, 2)
        convert!(code, T, evaluate!(code, formula.terms, 2))
    end
    precompile(device, ())
    precompile(device, (String,))
    precompile(wait, (Point,))
    precompile(elementwise, (Nothing, Any, Dims))
    precompile(elementwise, (KeelArray, Any, Dims))
    precompile(reduce_along, (Any, Any, KeelArray, Vector{Bool}, Any))
    precompile(enqueue_launch, (Queue, Kernel, Vector{Any}, Tuple{Int,Int}, Int, Int))
end
