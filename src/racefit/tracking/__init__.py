"""Multiple object tracking with a detection response task (Innes & Kuhne), run in the participant's browser."""
