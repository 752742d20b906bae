"""The calibrator of answers about photographs."""
