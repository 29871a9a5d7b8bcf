"""Reading labelled mail, cleaning it, and the packed store that tests draw on."""
