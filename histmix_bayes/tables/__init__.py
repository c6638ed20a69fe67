"""The tables and regions of a fit.

Each is a function of a `Record`, with the signature and docstring that users see: one line in
`api/result.py` makes it a method of `Fit`.
"""
