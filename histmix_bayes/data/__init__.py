"""From the user's table to the bins of each row."""
