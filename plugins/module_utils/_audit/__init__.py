"""The audit: one row for each host, and the reports made of the rows."""
