"""AutoBoostClassifier: cross-validate a few kinds of boosting, and blend them."""
