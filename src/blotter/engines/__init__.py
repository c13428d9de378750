"""The engines that parse, join and reduce."""
