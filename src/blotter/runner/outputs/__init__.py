"""Keeping each sink equal to what a store holds, in the way that its result allows."""
