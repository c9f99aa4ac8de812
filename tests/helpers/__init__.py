"""Data and reference implementations that several test modules share."""
