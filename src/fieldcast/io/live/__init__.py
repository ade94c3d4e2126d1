"""Turn a stream of text lines into steps of readings, and forecasts into lines.

`lines` splits the input into lines and cells, `readings` parses the cells, and `steps` gathers the
readings. An agency's export goes through `exports` to the reader of files.
"""
