"""scikit-learn estimators: they check the input, call an engine, and report in the user's units."""
