"""The dependence check and the repair: accuracy on real data, coverage, false alarms, time."""
