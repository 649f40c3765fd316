"""The JAX worlds, and collecting transitions from them or from Gymnasium.

Import nothing here: a process that collects from Gymnasium starts sooner without JAX.
"""
