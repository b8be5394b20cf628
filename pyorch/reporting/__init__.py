"""One HTML page, one plot theme, and the rules that keep people out of both."""
