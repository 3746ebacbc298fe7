"""What every model shares: tables, areas, the calendar, metrics and pages."""
