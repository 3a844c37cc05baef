"""The daemon's MQTT client. `link.Link` is the way in.

It is our own because the general clients cost more for each message than learning from it does,
and because it must hold back acknowledgements, stop reading, and skip huge payloads unread.
"""
