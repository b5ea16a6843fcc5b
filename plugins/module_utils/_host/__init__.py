"""A Linux host: commands, files, systemd, and the records and holds that we keep on it."""
