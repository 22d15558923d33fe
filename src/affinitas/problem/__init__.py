"""What is asked of the solver, and the smaller problems that can stand for it."""
