"""`edgefuse watch`: what the services publish, in a terminal, on a page and on a phone."""
