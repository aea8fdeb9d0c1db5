from ribolex.core.kmers import letters_around, number_words

__all__ = ["letters_around", "number_words"]
