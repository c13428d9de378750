"""What each panel of a page computes."""
