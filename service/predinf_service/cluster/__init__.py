"""Several workers on NATS JetStream.

MQTT -> bridge -> the log, in partitions -> worker -> results -> bridge -> MQTT
"""
