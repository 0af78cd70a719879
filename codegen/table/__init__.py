"""Reading and checking a table of operators."""

from .entries import read_table as read_table
