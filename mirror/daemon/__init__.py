"""Running unattended: schedules, a process for each source, signals and systemd."""
