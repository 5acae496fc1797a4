function test_examples()
    folder = joinpath(@__DIR__, "..", "examples")
    @testset "the example $name agrees with the host" for name in readdir(folder)
        # Each asserts that, and then prints its result.
        @test contains(printed_by(() -> Base.include(Module(), joinpath(folder, name))), r"\d")
    end
end
