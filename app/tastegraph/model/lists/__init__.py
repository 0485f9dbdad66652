"""Personal lists: read a history, draw candidates, blend the signals, and give the reasons."""
