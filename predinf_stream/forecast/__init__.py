"""What a number will be, in the sensor's units and in seconds."""
