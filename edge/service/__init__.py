"""The long-running process around the core: sources, alarms, delivery and systemd."""
