"""Sequences cut from a genome: peak windows, gene regions, coding exons, simulations."""
