"""The learners that scikit-learn lacks."""
