"""Data files in, and maps in and out in the formats of SOM_PAK, SOM Toolbox, ESOM and Somoclu."""

from somite.io._files import Files, open_table
from somite.io._formats._read_codebook import read_codebook
from somite.io._formats._write_codebook import write_codebook
from somite.io._table import Table, read_table

__all__ = ["Files", "Table", "open_table", "read_codebook", "read_table", "write_codebook"]
