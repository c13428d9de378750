"""The commands: each parses, calls the library function of the same name, and prints."""
