"""The solver: `plan` picks the stages, and each turns a `Solution` into one that is no worse."""
