"""The efficient information, the influence function, and the correction built on them."""
