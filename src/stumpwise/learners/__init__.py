"""The weak learners: our own trees, or any scikit-learn estimator."""
