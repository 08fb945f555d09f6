"""A fitted model and all that is done with one. It needs no training code."""
