"""Trains the networks of Smart Scribble Matte, by Tri-SSL."""
