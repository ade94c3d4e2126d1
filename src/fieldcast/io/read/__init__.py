"""Read files, frames and databases into the readings of a network.

The modules, in the order that the data passes through them: `sources` finds and unpacks the files.
`opening` turns each into tables, through `delimited`, `excel`, `frames`, `database` or `datasets`,
with `raw_table`, `header` and `dialects` to find the header. `folding` and `flags` bring a plain
table to rows of readings. `entries` parses it, through `columns`, `time_columns`, `layout`,
`stamps`, `dates`, `numbers` and `positions`. `reconcile`, `strays` and `alignment` make the tables
agree, and `assemble` puts them on one grid.
"""
