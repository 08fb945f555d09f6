"""Files: saved models, exports and the tables that users bring."""
