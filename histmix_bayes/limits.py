"""The largest inputs that are accepted. Anything past them is refused before work starts."""

MAX_POPULATIONS = 64
MAX_BINS = 4096  # for one column; bin codes are int16
MAX_LEVELS = 1024  # categories in one column
MAX_INDIVIDUALS = 10**15  # the sum of `counts`, which must be exact in a float64
MAX_TRACE_BYTES = 4 * 2**30  # all stored draws of one fit
