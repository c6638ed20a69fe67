"""A fit as plain values: what was fitted, its draws of each kind, and what its checks found."""
