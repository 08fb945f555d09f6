"""Arrays, frames and sparse matrices as numeric columns, and the schema a model remembers."""
