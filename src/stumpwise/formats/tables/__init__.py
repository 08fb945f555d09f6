"""Users' table files: bytes -> a sheet of raw cells -> typed columns, and predictions back out."""
