"""Matplotlib figures, each made from a table. Matplotlib is imported when one is drawn."""
