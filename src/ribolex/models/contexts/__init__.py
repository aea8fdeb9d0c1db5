"""Target k-mers in their contexts, learned by iterative relabeling (Elhajjajy & Weng 2026)."""
