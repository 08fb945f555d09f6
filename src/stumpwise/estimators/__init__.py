"""The scikit-learn classes: parameters in, fitted attributes out."""
