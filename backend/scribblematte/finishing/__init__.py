"""What happens to a matte after the engine: edge adjustments, colours and previews."""
