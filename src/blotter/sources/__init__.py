"""Where records come from: files, topics and open-data portals."""
