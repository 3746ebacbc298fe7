"""West Nile virus: surveillance inputs, infection rates and forecasts."""
