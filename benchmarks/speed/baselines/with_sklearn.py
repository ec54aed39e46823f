"""The usual script: `with_sklearn.py MODEL_FOLDER PORT_OR_FILE`."""

import sys
from pathlib import Path

import joblib
from usual import watch

members = joblib.load(Path(sys.argv[1], "members.joblib"))
watch(lambda features: sum(member.predict_proba(features)[0, 1] for member in members) / 2)
