"""The serial port and the MQTT connection."""
