"""How devices and files name, scale, time and omit their values. Shared by every kind of input."""
