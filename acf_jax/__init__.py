"""What the method files and commands share. Import it through `common.py`: its inside may change.

Each part imports only from those before it: data, worlds, nets, store, scoring, variables,
planning, report, training.
"""
