"""All SQL. An engine owns connections and dialect; everything else is written once."""
