import os

import matplotlib

matplotlib.use("agg")
# Tests run in parallel processes, which BLAS threads would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")
