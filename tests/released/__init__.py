"""What released versions promised: their interface, and databases that they wrote."""
