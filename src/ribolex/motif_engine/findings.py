from ribolex.motif_engine.discovery import find_motifs

__all__ = ["find_motifs"]
