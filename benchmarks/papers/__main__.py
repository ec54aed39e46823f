"""The papers' experiments, and ours: `EDGEFUSE_DATA=FOLDER python -m benchmarks.papers PART`."""

import click

from benchmarks.papers import default, func_bagging, motions, sampled, scale, weka

main = click.Group(commands=[part.command for part in (func_bagging, sampled, weka, default, motions, scale)])

if __name__ == "__main__":
    main()
