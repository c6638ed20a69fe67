"""The Bernstein–von Mises comparison: the posterior of θ against N(θ̂, J̃⁻¹/n)."""
