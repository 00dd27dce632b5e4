"""The verdict on someone else's completion."""
