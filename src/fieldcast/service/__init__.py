"""`fieldcast serve`: readings come in by HTTP and MQTT, and forecasts and alerts go out.

`intake` parses each message and stores its readings in the `database` before it is acknowledged.
`learner` follows the stored readings in their order, so all that it knows can be had again from
them. `web` and `broker` are the two ways in and out, and `server` runs them all.
"""
