"""Read files and frames into the readings of a network.

The modules, in the order that the data passes through them: `sources` finds and unpacks the files.
`opening` turns each into tables, through `delimited`, `excel` or `datasets`, with `raw_table` and
`dialects` to find the header. `entries` parses a table, through `columns`, `stamps`, `numbers` and
`positions`. `reconcile` and `alignment` make the tables agree, and `assemble` puts them on one
grid.
"""
