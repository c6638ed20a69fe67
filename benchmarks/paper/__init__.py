"""The tables and figures of Gassiat, Rousseau and Vernet's paper, and one figure more."""
