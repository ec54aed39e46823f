"""How good a model is, in events found and false alarms, or in classes told apart."""
