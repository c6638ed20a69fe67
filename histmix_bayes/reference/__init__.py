"""What labelled rows add: a score that needs no independence, and checks that they still apply.

A *reference* is a set of labelled rows from outside the samples whose shares are estimated.
"""
