"""Learning in episodic linear mixture CMDPs, under online access (Liu's thesis, chapter 4)."""
