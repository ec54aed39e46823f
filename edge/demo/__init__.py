"""The whole path on one machine: a simulated device, the real service, a broker and a subscriber."""
