"""The daemon's link to the broker, on paho. `link.BrokerLink` is the way in."""
