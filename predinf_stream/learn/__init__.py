"""Joins predicting and refitting into one learner of integer codes."""
