"""Learns from corrections, which the live model's own errors selected, without losing what it knows."""
