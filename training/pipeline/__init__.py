"""From labelled recordings to a model and its figures, in the same way for every kind of model.

A `Task` and its `Plan` supply what differs from one kind to another, and a `Recipe` the user's choices.
`train` takes all of these steps, in the order that `fitting` gives. `evaluate` takes only the last two.

1. `folds` decides who is tested with whom.
2. `examples` gathers the windows to learn from. The device's own monitor cuts them, in `monitoring`.
3. `fitting` trains the members and their fusion, for each fold and for the final model.
4. `thresholds` finds the threshold that keeps each level's budget of false alarms.
5. `trial` runs model files through the monitor. `counting` matches the alerts to the events.
6. `report` gives the result in the terminal, as JSON and as a page.
"""
