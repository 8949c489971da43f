"""Users' projects: making them, and turning them into wheels, sdists and kept sources."""
