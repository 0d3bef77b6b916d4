"""The reproduction report's layout and drawing. It knows of no model, data set or store."""
