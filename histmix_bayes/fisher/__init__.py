"""The efficient information, the influence function, and the correction built on them.

With s the score of one row, I = Σ E[s s′] the Fisher information of all n rows, and g any smooth
function of the parameters, such as the shares θ:

    J̃ = (I_θθ − I_θω I_ωω⁻¹ I_ωθ) / n    the efficient information    `information.py`
    ψ(x) = n ∇g′ I⁻¹ s(x)                 the influence function       `influence.py`
    g̃ = g + Σᵢ wᵢ ψ(xᵢ)                   the one-step correction      `correction.py`

`functionals.py` has the functions g, and `bootstrap.py` the random weights w. `sandwich.py` and
`small_samples.py` widen the corrected draws, and `identification.py` tells whether the shares are
identified at all.
"""
