"""All the SQL. Each engine handles its own connections and dialect; the queries are shared by both."""
