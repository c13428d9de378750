"""Files, topics and portals, turned into typed records and rejects."""
