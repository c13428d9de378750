"""The dashboard and the mailed report: the same panels, rendered on the server."""
