"""The one path from a table to a result: search, check, repair, sample, correct and order."""
