"""Named solvers, timing and scoring, and running and storing the cells of a study."""
