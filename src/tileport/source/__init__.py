"""Reading, searching and editing the user's files. Nothing here runs their code."""
