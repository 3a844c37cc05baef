"""From surprise and records to anomaly scores, incidents and forecasts."""
