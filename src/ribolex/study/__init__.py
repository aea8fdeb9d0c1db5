"""Positives, their controls, and the folds that hold some of each out."""
