"""The choice of a partition by cross-validation: the paper's sections 3.2, 4.1 and 4.2.

Any partition gives an exact model of the shares θ. Coarse bins cost variance and fine bins cost
bias: for fixed n, the estimate tends to equal shares as the bins shrink (Proposition 3).

In the paper                                Here
------------------------------------------  -------------------------------------------------
A candidate partition I                     `candidates.py`; its dyadic family is `regular`
The reference partition I₀, of M₀ bins      `reference_partition`; M₀ is `reference_size`
The blocks of rows B_b and B_−b             `schemes.py`, with D1 to D3 and V1 to V3
The criteria C_CV and C_CV1                 `criterion.py`
The indicator ID(M₀)                        `identifiability.py`

By default the held-out likelihood of `held_out.py` decides, and C_CV is the check on it. `bins.py`
has the public function. The argument `blocks` always means groups of columns, as in `fit`.
"""
