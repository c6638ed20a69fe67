"""The tables and regions of a fit. Each is a function of a `Record`'s draws."""
