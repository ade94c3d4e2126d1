"""The model that forecasts a network: an online learner for each variable."""
