"""Turn a stream of text lines into steps of readings, and forecasts into lines.

`lines` splits the input into lines and cells, with `payloads` for what devices send. `readings` and
`times` hold the rules for a row's cells, and `parser` applies them to many lines at once. That
gives the arrays of `columns`, which `steps` gathers. An agency's export goes through `exports` to
the reader of files.
"""
