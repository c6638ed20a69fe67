"""Matplotlib figures of plain arrays. Imported only when something is drawn."""
