"""The HTTP API, the metrics, the web page and the HTML report."""
