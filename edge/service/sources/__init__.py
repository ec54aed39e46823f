"""Where samples come from: ports and topics, and whether they are coming as they should."""
