"""The thresholds at which the verdict speaks. None of them changes an estimate or an interval."""

# Overlapping populations are mentioned only if a share's 95% interval is wider than this, since
# enough rows make up for any overlap.
WIDE_INTERVAL = 0.1
# A sample that has less than this share in populations that other samples have too is isolated.
LEAST_IN_COMMON = 0.05
