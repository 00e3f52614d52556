"""`verify`: replays each launch with the original kernel and with its port, and gives a verdict for each kernel."""
