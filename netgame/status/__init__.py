"""The status page, metrics and health checks. Everything here only reads."""
