# Solves one differential equation for many parameters at once, with a work-item for each. The
# right-hand side is an ordinary function, and the same solver runs on the host.

using Keel

"One step of the classical Runge-Kutta method for u' = f(u, p, t), where `u` is a tuple."
function rk4_step(f, u, p, t, dt)
    k1 = f(u, p, t)
    k2 = f(u .+ dt / 2 .* k1, p, t + dt / 2)
    k3 = f(u .+ dt / 2 .* k2, p, t + dt / 2)
    k4 = f(u .+ dt .* k3, p, t + dt)
    return u .+ dt / 6 .* (k1 .+ 2 .* k2 .+ 2 .* k3 .+ k4)
end

function solve(f, u, p; steps::Int = 200, dt::Float32 = 0.01f0)
    for step in 0:steps-1
        u = rk4_step(f, u, p, step * dt, dt)
    end
    return u
end

driven_pendulum((angle, speed), p, t) = (speed, p.force * cos(2t) - p.damping * speed - sin(angle))

ensemble(f, parameters) = map(p -> solve(f, (1f0, 0f0), p), parameters)

parameters = [(; force, damping) for force in range(0f0, 1f0, 32), damping in range(0f0, 0.5f0, 32)]
on_device = Array(ensemble(driven_pendulum, KeelArray(parameters)))
on_host = ensemble(driven_pendulum, parameters)

@assert reinterpret(Float32, on_device) ≈ reinterpret(Float32, on_host)
println(length(parameters), " pendulums end at angles of ", extrema(first, on_device))
