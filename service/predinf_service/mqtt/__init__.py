"""The daemon's link to the broker, on paho. `link.Link` is the way in."""
