"""Connections with a reliable and a lossy channel: TCP+UDP, tunnel, WebSocket and local."""
