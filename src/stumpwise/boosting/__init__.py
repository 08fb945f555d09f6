"""The driver, the distributions over rows, and the monitors that stop a fit."""
