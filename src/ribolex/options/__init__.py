"""Every option, defined once. These modules import nothing heavy, so that `--help` is instant."""
