"""What can be done with a saved policy: scores, films, landscapes and state graphs."""
