"""Where results go: files, folders, topics, the console and callbacks."""
