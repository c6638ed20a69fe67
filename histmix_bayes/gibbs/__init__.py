"""The Gibbs step as a PyMC step method, and the one driver that runs every Markov chain.

A sweep draws the labels given the shares θ and histograms ω, and then θ and ω from their conjugate
Dirichlet laws given the labels. Its compiled inner loop is `kernels/gibbs.py`.
"""
