"""The model that estimates at places with no sensor."""
