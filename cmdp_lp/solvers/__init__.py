"""The methods that propose an optimum, and the ladder that accepts one only with a certificate."""
