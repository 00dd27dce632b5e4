"""Users' data: containers, labels, observed entries and checks of arguments."""
